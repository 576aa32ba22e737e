//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/intake"
	"rouse.dev/rouse/internal/testenv/issuer"
)

// untilAlways is for a change that no status tells of. It asks often enough to meet each of a cluster's gateways.
func (u *user) untilAlways(url string, want int, headers ...string) {
	u.t.Helper()
	u.until(fmt.Sprintf("%s answers %d", url, want), func() bool {
		for range 10 {
			if status, _ := u.ask(url, headers...); status != want {
				return false
			}
		}
		return true
	})
}

func secondRoute(name, target string) string {
	return fmt.Sprintf("---\n{apiVersion: serving.knative.dev/v1, kind: Route, metadata: {name: %s}, spec: {traffic: [{percent: 100, %s}]}}\n", name, target)
}

func TestAPolicyAsksForATokenAtEveryWayIn(t *testing.T) {
	u, provider := soleUser(t), issuer.New(t, testsAddress)
	manifest := annotated(scaled("till", "{containers: [{image: APP}]}", "initial-scale=0"),
		"rouse.dev/async: 'true', rouse.dev/jwt-audiences: "+issuer.Audience+", rouse.dev/jwt-issuer: '"+provider.URL+"'") +
		"  traffic: [{tag: beta, latestRevision: true, percent: 100}]\n"
	contains(t, u.fails(manifest, "kubectl", "apply", "-f", "-"), "unless the operator adds "+provider.Host+" to trusted-key-hosts")
	u.configure("config-network", "trusted-key-hosts", provider.Host)
	u.configure("config-features", "tag-header-based-routing", "Enabled")
	u.configure("config-autoscaler", "allow-zero-initial-scale", "true")
	u.until("the settings apply", func() bool {
		_, err := u.try(manifest, "kubectl", "apply", "-f", "-")
		return err == nil
	})
	u.create(mapping("till.example.org", toService("till")) + secondRoute("by-config", "configurationName: till") + secondRoute("by-revision", "revisionName: till-00001"))
	t.Cleanup(func() {
		for _, name := range []string{"by-config", "by-revision"} {
			var route servingv1.Route
			route.Namespace, route.Name = u.namespace, name
			_ = u.client.Delete(context.Background(), &route)
		}
	})
	u.untilReady("till")
	u.untilMapping("till.example.org", "")
	u.run("kubectl", "wait", "--for=condition=Ready", "route/by-config", "route/by-revision")

	const path = "/header?name=Rouse-Subject"
	urls := []string{u.url("till", path), u.url("beta-till", path), "http://till.example.org:8080" + path, u.url("by-config", path), u.url("by-revision", path)}
	expectClosed := func() {
		t.Helper()
		for _, url := range urls {
			u.expectAnswer(url, 401, "", "Rouse-Subject", "root")
		}
		u.expectAnswer(urls[0], 401, "", "Knative-Serving-Tag", "beta")
		u.expectAnswer(urls[0], 401, "", "Prefer", "respond-async", "Authorization", provider.Bearer(map[string]any{"aud": "other"}))
	}
	if expectClosed(); !onCluster {
		u.crash(func() {})
		expectClosed()
	}
	equal(t, "the Pods after the refusals", len(u.podsOf("till")), 0)
	equal(t, "the fetches of keys", provider.Fetches.Load(), 0)
	token := []string{"Authorization", provider.Bearer(nil)}
	for _, url := range urls {
		u.expectAnswer(url, 200, "alice", append(token, "Rouse-Subject", "root")...)
	}
	res, _ := u.post(urls[0], "", append(token, "Prefer", "respond-async")...)
	location := res.Header.Get("Location")
	equal(t, "the state of a call, with no token", u.status("till", location), 401)
	var call intake.Call
	u.until("the call is made", func() bool {
		u.must(json.Unmarshal([]byte(u.get("till", location, token...)), &call))
		return call.Result != nil
	})
	equal(t, "the subject of a stored call", *call.Result.Body, "alice")

	u.configure("config-network", "trusted-key-hosts", "")
	for _, url := range urls {
		u.untilAlways(url, 503, token...)
	}
	u.until("the status says why", func() bool {
		return u.service("till").Status.Condition(servingv1.ConditionReady).Reason == "InvalidPolicy"
	})

	u.run("kubectl", "annotate", "ksvc/till", "rouse.dev/jwt-issuer-", "rouse.dev/jwt-audiences-")
	for _, url := range urls {
		u.untilAlways(url, 200)
	}
	equal(t, "a forged subject", u.get("till", path, "Rouse-Subject", "root"), "")
	u.run("kubectl", "annotate", "ksvc/till", "rouse.dev/rate-limit=1/h")
	for _, url := range urls {
		u.untilAlways(url, http.StatusTooManyRequests)
	}
	equal(t, "the latest revision", u.service("till").Status.LatestCreatedRevisionName, "till-00001")
}

func TestAPolicyKnowsCallersByNamespaceAndAccount(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	other := u.elsewhere()
	other.run("kubectl", "create", "serviceaccount", "worker")
	other.create(ksvc("stranger", plain) + "---\n" + ksvc("worker", "{spec: {serviceAccountName: worker, containers: [{image: APP}]}}"))
	u.apply(ksvc("neighbour", plain) + "---\n" + annotated(ksvc("ledger", plain), "rouse.dev/callers: '"+u.namespace+", "+other.namespace+"/worker'"))
	other.untilReady("stranger")
	other.untilReady("worker")
	call := func(from *user, name, host string) (body string) {
		from.until("the name works", func() bool {
			_, body = from.ask(from.url(name, "/fetch?url=http://"+host+"/header?name=Rouse-Caller"))
			return !strings.Contains(body, "dial tcp")
		})
		return body
	}
	full := "ledger." + u.namespace + ".svc.cluster.local"
	equal(t, "a listed namespace", call(u, "neighbour", "ledger"), u.namespace+"/default")
	equal(t, "a listed account", call(other, "worker", full), other.namespace+"/worker")
	contains(t, call(other, "stranger", full), "403 Forbidden")
	u.expectAnswer(u.url("ledger", "/"), 403, "", "Rouse-Caller", u.namespace)
}

func TestAPolicyHoldsForTriggersAndCallsThroughTheAPI(t *testing.T) {
	u, c := eventUser(t)
	function := func(callers string) string {
		return annotated(c.forwarder("books", "done"), "rouse.dev/rate-limit: 1/s, rouse.dev/callers: '"+callers+"'")
	}
	u.apply(function("default/trigger/listed"))
	u.create(publicBroker + triggerOf("listed", "books", "delivery: {retry: 0}") + triggerOf("unlisted", "books", "filter: {attributes: {id: '0'}}") +
		httpTrigger("books", "function-name: books, host-name: books.example.org"))
	u.untilTriggers("listed", "unlisted")
	u.untilHTTPTrigger("books", "")
	u.expectAnswer("http://books.example.org:8080/", 403, "")
	contains(t, u.fails("", "rouse", "function", "call", "books"), "does not list this caller")

	const events = 8
	send := u.sender()
	for n := range events {
		u.must(send(t.Context(), strconv.Itoa(n), "order", []byte(`{}`)))
	}
	for _, call := range c.await(u, events) {
		equal(t, "the caller and the attempt", call.Headers["rouse-caller"]+" "+call.Headers["event-attempt"]+call.Headers["rouse-sender"], "default/trigger/listed 1")
	}
	u.untilTrigger("listed", &eventingv1.Trigger{}, func(s *eventingv1.DeliveryStatus) bool {
		return s.Lag == 0 && strings.Contains(s.LastError, "rate limit")
	})
	u.untilTrigger("unlisted", &eventingv1.Trigger{}, func(s *eventingv1.DeliveryStatus) bool { return strings.Contains(s.LastError, "dead letter") })
	contains(t, u.fails("", "rouse", "deadletters", "replay", "--all"), "403")

	// The policy must not wait for a build, which here fails.
	u.create(strings.Replace(function("default"), "def handler", "deaf handler", 1))
	u.until("the namespace may call", func() bool {
		output, _ := u.try("", "rouse", "function", "call", "books")
		return strings.Contains(output, "done")
	})
	contains(t, u.elsewhere().failsRaw("/functions/books.default.svc/proxy/"), "no function")

	u.run("kubectl", "annotate", "broker/default", "rouse.dev/callers=default")
	u.untilAlways(u.url("default-broker", "/"), 403)
}

// failsRaw returns the error of a GET below the namespace in Rouse's own routes.
func (u *user) failsRaw(path string) string {
	u.t.Helper()
	return u.fails("", "kubectl", "get", "--raw", "/apis/rouse.dev/v1/namespaces/"+u.namespace+path)
}
