//go:build linux

package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

func (u *user) shareOf(service, revision string) (percent int64) {
	for _, target := range u.service(service).Status.Traffic {
		if target.RevisionName == revision {
			percent += *target.Percent
		}
	}
	return percent
}

func TestRolloutMovesTrafficOverItsDuration(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(greeting("gradual", "Old"))
	u.run("kubectl", "annotate", "ksvc/gradual", servingv1.RolloutDurationAnnotation+"=15s")
	load := u.startLoad(1, u.url("gradual", "/work?ms=5"))
	u.apply(greeting("gradual", "New"), "--wait=false")
	u.until("the rollout is part of the way", func() bool { return u.shareOf("gradual", "gradual-00002") >= 10 })
	equal(t, "reason", u.service("gradual").Status.Condition("Ready").Reason, "RolloutInProgress")
	seen := map[string]bool{}
	u.until("both revisions have answered", func() bool {
		seen[u.get("gradual", "/")] = true
		return len(seen) == 2
	})
	u.untilReady("gradual")
	equal(t, "final share", u.shareOf("gradual", "gradual-00002"), 100)
	u.untilReplicas("gradual-00001", 0)
	load.finish()
}

func TestNewRevisionIsScaledBeforeItGetsTheLoad(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// Each instance is slow to start, so those begun by the load itself would not be ready in time.
	version := func(target string) string {
		return ksvc("busy", `{metadata: {annotations: {autoscaling.knative.dev/target: '4', autoscaling.knative.dev/max-scale: '3'}},
			spec: {containers: [{image: APP, env: [{name: DELAY, value: 2s}, {name: TARGET, value: `+target+`}]}]}}`)
	}
	u.apply(version("Old"))
	load := u.startLoad(12, u.url("busy", "/work?ms=200"))
	u.untilReplicas("busy-00001", 3)
	u.apply(version("New"), "--wait=false")
	u.until("the new revision answers", func() bool { return u.get("busy", "/") == "Hello New!\n" })
	// One begun by the load would listen a whole DELAY from now. A cluster shows a log some time after its start.
	limit := time.Now().Add(time.Second)
	var starts []string
	u.until("three programs have listened", func() bool {
		starts = slices.Collect(strings.Lines(u.run("rouse", "logs", "busy", "--search", "started busy-00002", "-o", "json")))
		return len(starts) >= 3
	})
	for _, line := range starts[:3] {
		var start struct{ Time time.Time }
		u.must(json.Unmarshal([]byte(line), &start))
		equal(t, "it listened in time: "+line, !start.Time.IsZero() && start.Time.Before(limit), true)
	}
	load.finish()
}

func TestCookieKeepsAClientOnItsRevision(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(greeting("sticky", "A"))
	u.run("kubectl", "annotate", "ksvc/sticky", servingv1.StickyAnnotation+"=1h")
	u.apply(greeting("sticky", "B") + "  traffic: [{revisionName: sticky-00001, percent: 50}, {latestRevision: true, percent: 50}]\n")
	transport := u.transport()
	defer transport.CloseIdleConnections()
	for firsts := map[string]bool{}; len(firsts) < 2; {
		jar, err := cookiejar.New(nil)
		u.must(err)
		browser := roundTripper((&http.Client{Transport: transport, Jar: jar}).Do)
		first, err := post(browser, u.url("sticky", "/"))
		u.must(err)
		firsts[first] = true
		for range 20 {
			again, err := post(browser, u.url("sticky", "/"))
			u.must(err)
			equal(t, "a later answer", again, first)
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestRestartPicksUpASecretAndFailsNoRequest(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run("rouse", "secret", "set", "words", "TARGET=Before")
	u.run("rouse", "deploy", appImage, "--name", "rolled", "--env-from-secret", "words", "--min-scale", "3")
	quick, slow := u.startLoad(1, u.url("rolled", "/")), u.startLoad(6, u.url("rolled", "/work?ms=100"))
	u.run("rouse", "secret", "set", "words", "TARGET=After")
	u.run("rouse", "restart", "rolled")
	for range 20 {
		equal(t, "answer", u.get("rolled", "/"), "Hello After!\n")
	}
	u.run("rouse", "secret", "delete", "words")
	contains(t, u.fails("", "rouse", "restart", "rolled"), `"words" does not exist`)
	warning := regexp.MustCompile(`(?m)^RestartFailed +\S+ +1 +.*"words" does not exist`)
	u.until("describe warns of the failed restart", func() bool { return warning.MatchString(u.run("rouse", "describe", "rolled")) })
	equal(t, "answer after a failed restart", u.get("rolled", "/"), "Hello After!\n")
	equal(t, "latest revision", u.service("rolled").Status.LatestCreatedRevisionName, "rolled-00001")
	quick.finish()
	slow.finish()
}

func TestShiftInTheHPAClassStartsNoMoreThanCarriedTheLoad(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	version := func(n string) string {
		return scaled("measured", "{containers: [{image: APP, env: [{name: DELAY, value: 1s}]}]}", hpaClass, "target=10000", "max-scale=8", "example.com/version="+n)
	}
	u.apply(version("1"))
	u.apply(version("2") + "  traffic: [{revisionName: measured-00001, percent: 90}, {latestRevision: true, percent: 10}]\n")
	load := u.startLoad(4, u.url("measured", "/work?ms=50"))
	load.await("2", 5)
	u.run("rouse", "traffic", "measured", "@latest=100")
	equal(t, "programs", u.programs("measured-00002"), 1)
	load.finish()
}
