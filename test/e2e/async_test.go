//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	"rouse.dev/rouse/internal/intake"
)

// annotated adds annotations, in flow style, to a manifest of functionOf.
func annotated(manifest, annotations string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {annotations: {"+annotations+"}, ", 1)
}

func (u *user) untilCall(name, location, state string) (call intake.Call) {
	u.t.Helper()
	u.until("the call is "+state, func() bool {
		call = intake.Call{}
		u.must(json.Unmarshal([]byte(u.get(name, location)), &call))
		return call.State == state
	})
	return call
}

func TestAnAsynchronousCallIsQueuedRunsAndEndsWithAResultOrAsADeadLetter(t *testing.T) {
	u, c := eventUser(t)
	u.apply(annotated(c.forwarder("job", "done"), "rouse.dev/async: 'true', rouse.dev/async-retry: '1', rouse.dev/delivery-concurrency: '1'"))
	var mended atomic.Bool
	release := make(chan struct{})
	c.setJudge(func(call received) bool {
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return call.Body != "poison" || mended.Load()
	})
	begin := func(body string) string {
		res, text := u.post(u.url("job", "/some/path?q=1"), body, "Prefer", "wait=5, Respond-Async", "Authorization", "Bearer hunter2", "X-Forwarded-Host", "forged")
		equal(t, "the answer "+text, res.StatusCode, http.StatusAccepted)
		return res.Header.Get("Location")
	}
	poison, good := begin("poison"), begin("good")
	u.untilCall("job", poison, "running")
	u.untilCall("job", good, "queued")
	close(release)
	failed, succeeded := u.untilCall("job", poison, "failed"), u.untilCall("job", good, "succeeded")
	equal(t, "the failure", fmt.Sprintln(failed.Attempts, failed.Result.Status, *failed.Result.Body), "2 500 told to fail\n")
	equal(t, "the success", fmt.Sprintln(succeeded.Attempts, succeeded.Result.Status, *succeeded.Result.Body), "1 200 done\n")
	call, host := c.all()[0], u.host("job")+":8080"
	equal(t, "the call", fmt.Sprintln(call.Path, call.Headers["host"], call.Headers["x-forwarded-host"], call.Headers["prefer"], call.Headers["rouse-route"]),
		fmt.Sprintln("/some/path", host, host, "wait=5", ""))

	letters := "/apis/rouse.dev/v1/namespaces/" + u.namespace + "/deadletters"
	var page eventingv1.DeadLetterPage
	u.must(json.Unmarshal([]byte(u.run("kubectl", "get", "--raw", letters+"?trigger=service/job")), &page))
	equal(t, "the dead letters", len(page.Items), 1)
	letter := fmt.Sprint(letters, "/", page.Items[0].ID)
	contains(t, u.run("kubectl", "get", "--raw", letter), `"Authorization":["(hidden)"]`, "/some/path?q=1")
	contains(t, u.fails("", "kubectl", "create", "--raw", letter+"/proxy", "-f", "-"), "answered 500")
	mended.Store(true)
	u.run("kubectl", "create", "--raw", letter+"/proxy", "-f", "-")
	u.untilCall("job", poison, "succeeded")
	contains(t, u.fails("", "kubectl", "get", "--raw", letter), "no dead letter")

	equal(t, "a call without the preference", u.get("job", "/"), "done")
	equal(t, "an ID that is guessed", u.status("job", "/.rouse/calls/"+strings.Repeat("A", 26)), 404)
	equal(t, "an ID that is a wildcard", u.status("job", "/.rouse/calls/*"), 404)
	res, _ := u.post(u.url("job", "/"), strings.Repeat("x", 1<<20+1), "Prefer", "respond-async")
	equal(t, "an oversized call", res.StatusCode, 413)
}

func TestAsynchronousCallsLoseNothing(t *testing.T) {
	u, c := eventUser(t)
	forwarder := func(version string) string { return annotated(c.forwarder("job", version), "rouse.dev/async: 'true'") }
	u.apply(forwarder("first"))
	via, locations := u.transport(), make([]string, ordealSize)
	u.ordeal(c, forwarder, func() {
		u.inParallel(func(n int) error {
			res, text, err := postVia(t.Context(), via, u.url("job", "/"), string(numbered(n, "")), "Prefer", "respond-async")
			if err == nil && res.StatusCode != http.StatusAccepted {
				return fmt.Errorf("call %d: %s %s", n, res.Status, text)
			}
			if err == nil {
				locations[n] = res.Header.Get("Location")
			}
			return err
		})
	})
	for n := 0; n < ordealSize; n += 50 {
		u.untilCall("job", locations[n], "succeeded")
	}
}
