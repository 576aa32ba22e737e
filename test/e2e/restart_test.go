//go:build linux

package e2e

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/datadir"
)

const freezing = "metadata: {annotations: {autoscaling.knative.dev/window: 6s, rouse.dev/idle: freeze}}"

// id is the server's mark on the machine. It must have stopped.
func (u *user) id() string {
	u.t.Helper()
	dir, err := datadir.Open(u.data())
	u.must(err)
	defer func() { u.must(dir.Close()) }()
	return dir.ID()
}

func (u *user) deployMixture() (check func()) {
	u.apply(ksvc("asleep", "{"+drowsy+", spec: {containers: [{image: APP}]}}"))
	u.apply(ksvc("frozen", "{"+freezing+", spec: {containers: [{image: APP}]}}"))
	u.apply(ksvc("scratch", `{metadata: {annotations: {autoscaling.knative.dev/min-scale: '2'}}, spec: {
		volumes: [{name: v, emptyDir: {medium: Memory}}], containers: [{image: APP, volumeMounts: [{name: v, mountPath: /v}]}]}}`))
	u.apply(greeting("split", "Old"))
	u.apply(greeting("split", "New") + "  traffic: [{revisionName: split-00001, percent: 100}, {tag: new, latestRevision: true}]\n")
	u.apply(greeting("broken", "Working"))
	u.fails(ksvc("broken", "{spec: {containers: [{image: APP, args: [exit]}]}}"), "rouse", "apply", "-f", "-")
	u.untilReplicas("asleep-00001", 0)
	u.untilReplicas("frozen-00001", 0)
	return func() {
		u.t.Helper()
		for name, target := range map[string]string{"asleep": "World", "frozen": "World", "scratch": "World", "split": "Old", "new-split": "New", "broken": "Working"} {
			equal(u.t, name, u.get(name, "/"), "Hello "+target+"!\n")
		}
		u.untilReplicas("scratch-00001", 2)
		equal(u.t, "the broken service has failed", u.service("broken").IsFailed(), true)
	}
}

func TestStopLeavesNothingAndStartServesAgain(t *testing.T) {
	t.Parallel()
	u := ownServer(t)
	check := u.deployMixture()

	u.get("split", "/")
	inFlight := make(chan error, 1)
	go func() {
		_, err := post(u.transport(), u.url("split", "/work?ms=3000"))
		inFlight <- err
	}()
	u.until("the slow request is running", func() bool { return u.get("split", "/work") == "2" })
	u.must(u.stop())
	u.must(<-inFlight)
	if left := u.traces(u.id()); len(left) > 0 {
		t.Errorf("the stop left %v", left)
	}

	u.must(u.start())
	check()
	status, _ := u.ask("http://admin:8081/readyz")
	equal(t, "readyz", status, http.StatusOK)
}

func TestStartAfterAKillClearsWhatWasLeft(t *testing.T) {
	t.Parallel()
	u := ownServer(t)
	check := u.deployMixture()
	u.must(u.cmd.Process.Kill())
	_ = u.cmd.Wait()
	killed := u.cmd
	t.Cleanup(func() { // only a start removes the containers, should the test end before its own
		if u.cmd == killed {
			u.must(u.start())
		}
	})
	id := u.id()
	// This also shows that traces finds each kind.
	kinds := strings.Join(slices.Sorted(maps.Keys(u.traces(id))), " ")
	contains(t, kinds, "cgroup", "link", "mount", "process", "table")
	// A power cut can leave runc's record empty.
	u.must(os.MkdirAll(filepath.Join(u.data(), "run/runc/cut"), 0o700))
	u.must(os.WriteFile(filepath.Join(u.data(), "run/runc/cut/state.json"), nil, 0o600))

	u.must(u.start())
	check()
	u.must(u.stop())
	u.until("nothing is left", func() bool { return len(u.traces(id)) == 0 })
}
