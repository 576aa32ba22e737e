//go:build linux && cluster

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
)

// A crowd is load on two running services, of which one takes a single request at a time.
type crowd struct{ open, single *load }

func (u *user) deployForCrowd() {
	u.t.Helper()
	u.untilWhole()
	u.apply(scaled("open", "{containers: [{image: APP}]}", "min-scale=1") + "---\n" + scaled("single", oneAtOnce, "min-scale=2", "max-scale=3"))
}

func (u *user) startCrowd() crowd {
	c := crowd{u.startLoad(4, u.url("open", "/work?ms=20")), u.startLoad(8, u.url("single", "/work?ms=20"))}
	c.awaitMore()
	return c
}

// awaitMore shows that both services answer now.
func (c crowd) awaitMore() {
	for _, l := range []*load{c.open, c.single} {
		had := l.total()
		l.u.until("more answers", func() bool { return l.total() > had+3 })
	}
}

func (c crowd) finish() {
	t := c.open.u.t
	t.Helper()
	c.awaitMore()
	c.open.finish()
	for seen, times := range c.single.finish() {
		if seen != "1" {
			t.Errorf("the program saw %s requests at once, %d times", seen, times)
		}
	}
}

// at returns a user whose requests all go to one address.
func (u *user) at(address string) *user {
	other := *u.server
	other.address = address
	return &user{u.t, &other, u.namespace}
}

// kill ends the process of one of the platform's Pods with no warning.
func (u *user) kill(pod string) {
	u.t.Helper()
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if environment, _ := os.ReadFile(process + "/environ"); bytes.Contains(environment, []byte("\x00POD_NAME="+pod+"\x00")) {
			pid, _ := strconv.Atoi(filepath.Base(process))
			u.must(syscall.Kill(pid, syscall.SIGKILL))
			return
		}
	}
	u.t.Fatalf("%s has no process", pod)
}

func (u *user) lease() coordination.LeaseSpec {
	u.t.Helper()
	var lease coordination.Lease
	u.must(u.operator().read("rouse-controller", &lease))
	return lease.Spec
}

func (u *user) leader() string {
	u.t.Helper()
	name, _, _ := strings.Cut(*u.lease().HolderIdentity, "_")
	return name
}

func (u *user) podNames(service string) (names []string) {
	u.t.Helper()
	for _, pod := range u.podsOf(service) {
		names = append(names, pod.Name)
	}
	return names
}

func (u *user) deploySleeper() {
	u.t.Helper()
	u.apply(ksvc("sleeper", "{"+drowsy+", spec: {containers: [{image: APP}]}}"))
	u.until("the sleeper has no Pod", func() bool { return len(u.podsOf("sleeper")) == 0 })
}

func TestRollingTheGatewaysFailsNoRequest(t *testing.T) {
	u := soleUser(t)
	u.deployForCrowd()
	crowd := u.startCrowd()
	inside := u.startLoad(2, u.url("open", "/fetch?url=http://single/work?ms=20"))
	inside.await("1", 10)
	u.roll("gateway")
	equal(t, "kinds of answer to calls from inside", len(inside.finish()), 1)
	crowd.finish()
}

func TestKillingTheLeaderFailsNoRequestAndItsPodsAreAdopted(t *testing.T) {
	u := soleUser(t)
	u.deployForCrowd()
	u.deploySleeper()
	crowd := u.startCrowd()
	leader, pods, version := u.leader(), u.podNames("open"), u.service("open").ResourceVersion
	u.kill(leader)
	u.operator().run("kubectl", "delete", "pod", leader, "--force") // or it would come back with its lease
	equal(t, "the answer to a wake that is held", u.get("sleeper", "/"), "Hello World!\n")
	if u.leader() == leader {
		t.Error("the leader is the same")
	}
	u.untilWhole()
	crowd.finish()
	equal(t, "the Pods", strings.Join(u.podNames("open"), " "), strings.Join(pods, " "))
	equal(t, "the version of the Service", u.service("open").ResourceVersion, version)
}

func TestDrainingEachNodeFailsNoRequest(t *testing.T) {
	u := soleUser(t)
	u.deployForCrowd()
	crowd := u.startCrowd()
	t.Cleanup(func() { _, _ = command("", "kubectl", "uncordon", "node1", "node2") })
	long := u.startLoad(2, u.url("open", "/work?ms=3000"))
	for _, node := range []string{"node2", "node1"} {
		u.run("kubectl", "drain", node, "--delete-emptydir-data", "--timeout", "4m")
		crowd.awaitMore()
		if slices.ContainsFunc(u.podsOf("open"), func(pod corev1.Pod) bool { return pod.Spec.NodeName == node }) {
			t.Errorf("%s still has an instance", node)
		}
		u.run("kubectl", "uncordon", node)
		u.untilWhole()
	}
	long.finish()
	crowd.finish()
}

func TestAnAPIServerThatIsAwayFailsNoRequest(t *testing.T) {
	u := soleUser(t)
	u.deployForCrowd()
	u.deploySleeper()
	crowd := u.startCrowd()
	_, err := command("", root+"/tools/cluster.sh", "stop", "apiserver")
	u.must(err)
	held := u.startLoad(1, u.url("sleeper", "/work?ms=100"))
	for end := time.Now().Add(30 * time.Second); time.Now().Before(end); {
		crowd.awaitMore()
	}
	_, err = command("", root+"/tools/cluster.sh", "start", "apiserver")
	u.must(err)
	held.await("1", 1)
	held.finish()
	u.apply(ksvc("after", plain))
	u.untilWhole()
	crowd.finish()
}

// Each gateway is killed in turn, so one of them owns the queue when it dies.
func TestAKilledGatewayFailsOnlyItsOwnConnections(t *testing.T) {
	u := soleUser(t)
	u.deployForCrowd()
	for i := range 2 {
		gateways := u.parts("gateway")
		victim, survivor := gateways[i], gateways[1-i]
		doomed, crowd := u.at(victim.Status.PodIP).startCrowd(), u.at(survivor.Status.PodIP).startCrowd()
		u.kill(victim.Name)
		doomed.open.stop()
		doomed.single.stop()
		crowd.awaitMore()
		u.until("the gateway is back", func() bool {
			now := u.parts("gateway")[i]
			return now.Status.ContainerStatuses[0].RestartCount > victim.Status.ContainerStatuses[0].RestartCount && isReady(&now)
		})
		u.at(victim.Status.PodIP).startCrowd().finish()
		crowd.finish()
	}
}

func TestIdleServicesWriteNothing(t *testing.T) {
	u := soleUser(t).elsewhere()
	u.configure("config-autoscaler", "allow-zero-initial-scale", "true")
	u.until("the webhooks have the setting", func() bool {
		_, err := u.try(strings.Repeat("---\n"+scaled("trial", oneAtOnce, "initial-scale=0"), 10), "kubectl", "create", "--dry-run=server", "-f", "-")
		return err == nil
	})
	const services = 500
	var manifest strings.Builder
	for i := range services {
		manifest.WriteString("---\n" + scaled("idle-"+strconv.Itoa(i), "{containers: [{image: APP}]}", "initial-scale=0", "window=6s"))
	}
	u.apply(manifest.String(), "--timeout", "10m")
	equal(t, "an answer", u.get("idle-499", "/"), "Hello World!\n")
	u.until("no Pod is left", func() bool { return u.run("kubectl", "get", "pods", "-o", "name") == "" })

	// These are the API server's own counts, so a write that changes nothing shows too.
	writes := func() (counts []string) {
		for line := range strings.Lines(u.run("kubectl", "get", "--raw", "/metrics")) {
			if strings.HasPrefix(line, "apiserver_request_total{") && writeVerb.MatchString(line) && !leasesAndReviews.MatchString(line) {
				counts = append(counts, line)
			}
		}
		return counts
	}
	renewals := func(n int) {
		for range n {
			last := u.lease().RenewTime
			u.until("the lease is renewed", func() bool { return !u.lease().RenewTime.Equal(last) })
		}
	}
	before := writes()
	u.until("the last writes of the start are over", func() bool {
		earlier := before
		renewals(2)
		before = writes()
		return slices.Equal(earlier, before)
	})
	renewals(30) // a minute
	if fresh := slices.DeleteFunc(writes(), func(line string) bool { return slices.Contains(before, line) }); len(before) == 0 || len(fresh) > 0 {
		t.Errorf("of %d counts, these have risen:\n%s", len(before), strings.Join(fresh, ""))
	}
	u.run("kubectl", "delete", "namespace", u.namespace, "--timeout", "10m")
}

var (
	writeVerb = regexp.MustCompile(`verb="(POST|PUT|PATCH|APPLY|DELETE)`)
	// Reviews store nothing, and are the kubelets'.
	leasesAndReviews = regexp.MustCompile(`resource="(leases|\w+reviews)"`)
)
