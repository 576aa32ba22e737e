//go:build linux

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func TestUpdatesUnderLoadFailNoRequest(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(greeting("updated", "0"))
	quick, slow := u.startLoad(2, u.url("updated", "/")), u.startLoad(8, u.url("updated", "/work?ms=150"))
	for i := 1; i <= 20; i++ {
		u.apply(greeting("updated", strconv.Itoa(i)))
		quick.await(fmt.Sprintf("Hello %d!\n", i), 20)
	}
	u.until("the old programs have ended", func() bool { return u.programs("updated-00020") == 0 })
	quick.finish()
	slow.finish()
}

// Each switch puts one revision to sleep with requests in flight, and wakes the other with a crowd.
func TestSleepAndWakeUnderLoadFailNoRequest(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(greeting("flipped", "1"))
	u.apply(greeting("flipped", "2"))
	quick, slow := u.startLoad(2, u.url("flipped", "/")), u.startLoad(8, u.url("flipped", "/work?ms=150"))
	for i := range 20 {
		woken, sleeping := fmt.Sprintf("flipped-%05d", 1+i%2), fmt.Sprintf("flipped-%05d", 2-i%2)
		u.run("rouse", "traffic", "flipped", woken+"=100")
		u.until(woken+" alone runs", func() bool { return u.programs(sleeping) == 0 && u.programs(woken) > 0 })
	}
	equal(t, "revisions that answered", len(quick.finish()), 2)
	slow.finish()
}

func TestIdleServiceSleepsAndWakes(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("idle", "{"+drowsy+", spec: {containers: [{image: APP}]}}"))
	for range 3 {
		u.until("no program is left", func() bool { return u.programs("idle-00001") == 0 })
		u.untilReplicas("idle-00001", 0)
		revision := u.revision("idle-00001")
		equal(t, "ready at zero", revision.IsReady(), true)
		equal(t, "why it is not active", revision.Status.Condition("Active").Reason, "NoTraffic")
		burst := u.startLoad(10, u.url("idle", "/"))
		burst.await("Hello World!\n", 20)
		burst.finish()
	}
	contains(t, u.run("rouse", "logs", "idle"), "started idle-00001\nstarted idle-00001\nstarted idle-00001\n")
}

func TestProgramNeverSeesMoreThanItsLimit(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	limited := func(version string) string {
		return ksvc("limited", `{metadata: {annotations: {autoscaling.knative.dev/max-scale: '3', version: `+version+`}},
			spec: {containerConcurrency: 2, containers: [{image: APP}]}}`)
	}
	u.apply(limited("a"))
	load := u.startLoad(30, u.url("limited", "/work?ms=10"))
	u.untilReplicas("limited-00001", 3)
	u.apply(limited("b"))
	u.untilReplicas("limited-00002", 3)
	load.await("2", 500)
	for seen, times := range load.finish() {
		if seen != "1" && seen != "2" {
			t.Errorf("the program saw %s requests at once, %d times", seen, times)
		}
	}
}

func TestCrashedProgramIsRestarted(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("crashing", plain))
	instance := u.get("crashing", "/env?name=HOSTNAME")
	for range 2 {
		equal(t, "status of the fatal request", u.status("crashing", "/exit"), 502)
		equal(t, "instance", u.get("crashing", "/env?name=HOSTNAME"), instance)
	}
	u.until("the log names the exit", func() bool {
		return strings.Contains(u.run("rouse", "logs", "crashing"), "exited with code 3 and is restarted")
	})
}
