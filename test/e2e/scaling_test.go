//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// scaled returns a Service with scaling annotations, given as NAME=VALUE.
func scaled(name, spec string, annotations ...string) string {
	for i, annotation := range annotations {
		key, value, _ := strings.Cut(annotation, "=")
		if !strings.Contains(key, "/") {
			key = "autoscaling.knative.dev/" + key
		}
		annotations[i] = fmt.Sprintf("%s: '%s'", key, value)
	}
	return ksvc(name, "{metadata: {annotations: {"+strings.Join(annotations, ", ")+"}}, spec: "+spec+"}")
}

const (
	hpaClass  = "class=hpa.autoscaling.knative.dev"
	oneAtOnce = "{containerConcurrency: 1, containers: [{image: APP}]}"
)

func TestHPAScalesOnCPUAndOnMemory(t *testing.T) {
	// It begins alone. A small request is a small weight, so beside the busy instances of other
	// tests the program would not get the CPU that calls for three instances.
	u := newUser(t)
	u.apply(scaled("computing", "{containers: [{image: APP, resources: {requests: {cpu: 50m}, limits: {cpu: 200m}}}]}",
		hpaClass, "target=50", "max-scale=3", "window=6s", "rouse.dev/extra-targets=memory=60"))
	load := u.startLoad(1, u.url("computing", "/burn?ms=100"))
	u.untilReplicas("computing-00001", 3)
	load.finish()

	t.Parallel()
	u.untilReplicas("computing-00001", 1)
	u.get("computing", "/hold?mb=80")
	u.untilReplicas("computing-00001", 2)
}

func TestNoRequestWaitsBesideAFreeInstance(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(scaled("single", oneAtOnce, "min-scale=2", "max-scale=2"))
	// This request keeps its instance until its body ends. The body is asked for once it has one.
	body, rest := io.Pipe()
	slow, err := http.NewRequestWithContext(t.Context(), http.MethodPost, u.url("single", "/work"), body)
	u.must(err)
	slow.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Expect": {"100-continue"}}
	transport, status := u.transport(), make(chan int, 1)
	transport.ExpectContinueTimeout = time.Hour
	go func() {
		code, _, _ := send(transport, slow)
		status <- code
	}()
	_, err = io.WriteString(rest, "ms=0")
	u.must(err)
	for range 100 {
		equal(t, "requests in the instance", u.get("single", "/work"), "1")
	}
	equal(t, "slow requests that ended first", len(status), 0)
	u.must(rest.Close())
	equal(t, "the slow request's status", <-status, http.StatusOK)
}

func TestBudgetHoldsAndIdleInstancesMakeRoom(t *testing.T) {
	t.Parallel()
	u := ownServer(t, "--max-instances", "3", "--max-memory", "256Mi")
	contains(t, u.fails("", "rouse", "deploy", appImage, "--name", "huge", "--memory", "1Gi"), "no room for another instance of 1Gi", "--max-memory")
	equal(t, "reason", u.revision("huge-00001").Status.Condition("Ready").Reason, "Unschedulable")

	names := []string{"a", "b", "c", "d", "e"}
	for _, name := range names {
		u.apply(ksvc(name, "{spec: "+oneAtOnce+"}"))
	}
	running := func() (n int) {
		for _, name := range names {
			n += u.programs(name + "-00001")
		}
		return n
	}
	burst := u.startLoad(20, u.url("a", "/work?ms=50"))
	u.until("the burst has all the room", func() bool { return u.programs("a-00001") == 3 })
	u.until("the status says so", func() bool { return u.revision("a-00001").Status.Condition("Active").Reason == "Unschedulable" })
	for _, name := range names {
		equal(t, name, u.get(name, "/"), "Hello World!\n")
		if n := running(); n > 3 {
			t.Errorf("%d programs are running", n)
		}
	}
	burst.finish()
	// The lack is not reported while the others' instances are making way.
	u.until("apply and describe tell of the lack", func() bool {
		return strings.Contains(u.apply(scaled("many", oneAtOnce, "min-scale=5")), "fewer instances than it asks for") &&
			strings.Contains(u.run("rouse", "describe", "many"), "no room")
	})
}

func TestRolloutCompletesWithRoomForOneMore(t *testing.T) {
	t.Parallel()
	u := ownServer(t, "--max-instances", "4")
	u.apply(scaled("tight", oneAtOnce, "min-scale=3", "max-scale=3"))
	load := u.startLoad(6, u.url("tight", "/work?ms=50"))
	u.apply(scaled("tight", oneAtOnce, "min-scale=3", "max-scale=3", "example.com/version=2"))
	u.untilReplicas("tight-00002", 3)
	u.run("rouse", "restart", "tight")
	load.finish()
}

// A sleeping service must cost no process beyond its parked one, no thread and no write.
func TestSleepingServicesCostNextToNothing(t *testing.T) {
	t.Parallel()
	u := ownServer(t, "--sleep-memory", "400Mi")
	u.configure("config-autoscaler", "allow-zero-initial-scale", "true", "initial-scale", "0")
	const services = 150
	var manifest strings.Builder
	for i := range services {
		manifest.WriteString("---\n" + ksvc("idle-"+strconv.Itoa(i), plain))
	}
	u.apply(manifest.String(), "--timeout", "5m")
	versions := func() string {
		return u.run("kubectl", "get", "ksvc,configurations,routes,revisions", "-l", "serving.knative.dev/service!=probe", "--field-selector", "metadata.name!=probe",
			"-o", "jsonpath={.items[*].metadata.resourceVersion}")
	}
	u.until("the prepared sandboxes have reached their bound", func() bool { return len(u.children()) == 100 })
	before := versions()
	// Another service's whole cycle is the time in which nothing may be written.
	u.apply(ksvc("probe", "{"+drowsy+", spec: {containers: [{image: APP}]}}"))
	u.get("probe", "/")
	u.until("the probe sleeps again", func() bool { return u.programs("probe-00001") == 0 })
	equal(t, "versions of the sleeping services' objects", versions(), before)
	threads, err := os.ReadDir("/proc/" + strconv.Itoa(u.cmd.Process.Pid) + "/task")
	if u.must(err); len(threads) > services/2 {
		t.Errorf("the server has %d threads", len(threads))
	}
	var wakes sync.WaitGroup
	for _, name := range []string{"idle-0", "idle-75", "idle-149"} { // with a sandbox and without
		wakes.Go(func() {
			if _, err := post(u.transport(), u.url(name, "/")); err != nil {
				t.Error(err)
			}
		})
	}
	wakes.Wait()
}
