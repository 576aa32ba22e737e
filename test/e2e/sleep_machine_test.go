//go:build linux && !cluster

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"rouse.dev/rouse/internal/testenv"
)

// wake returns a service's answer, and the depth of sleep that its Server-Timing names.
func (u *user) wake(name, path string) (body, from string) {
	u.t.Helper()
	request, _ := http.NewRequest(http.MethodGet, u.url(name, path), nil)
	response, err := u.transport().RoundTrip(request)
	u.must(err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	u.must(err)
	equal(u.t, name+"'s status", response.StatusCode, http.StatusOK)
	if match := regexp.MustCompile(`^rouse-start;dur=\d+\.\d;desc=(\w+)$`).FindStringSubmatch(response.Header.Get("Server-Timing")); match != nil {
		from = match[1]
	}
	return string(text), from
}

// frozen returns the ID of a revision's process that the kernel says is frozen, or 0.
func (u *user) frozen(revision string) int {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", u.cmd.Process.Pid))
	for _, list := range lists {
		pids, _ := os.ReadFile(list)
		for pid := range strings.FieldsSeq(string(pids)) {
			environment, _ := os.ReadFile("/proc/" + pid + "/environ")
			cgroups, _ := os.ReadFile("/proc/" + pid + "/cgroup")
			group := regexp.MustCompile(`(?m):(?:freezer)?:(.*rouse-.*)$`).FindSubmatch(cgroups)
			if group == nil || !strings.Contains(string(environment), "\x00K_REVISION="+revision+"\x00") {
				continue
			}
			v1, _ := os.ReadFile("/sys/fs/cgroup/freezer" + string(group[1]) + "/freezer.state")
			v2, _ := os.ReadFile("/sys/fs/cgroup" + string(group[1]) + "/cgroup.events")
			if string(v1) == "FROZEN\n" || strings.Contains(string(v2), "frozen 1") {
				id, _ := strconv.Atoi(pid)
				return id
			}
		}
	}
	return 0
}

func (u *user) untilFrozen(revision string) (pid int) {
	u.t.Helper()
	u.until(revision+" is frozen", func() bool { pid = u.frozen(revision); return pid != 0 })
	return pid
}

func TestAFunctionSleepsFrozenAndAServicePrepared(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "python3")
	u := ownServer(t)
	sleepy := func(name, more string) string {
		return "---\n" + strings.Replace(functionOf(name, "python", returning("__import__('os').environ['HOSTNAME']")),
			"{name: "+name+"}", "{name: "+name+", annotations: {autoscaling.knative.dev/window: 6s"+more+"}}", 1)
	}
	u.apply(ksvc("service", "{"+drowsy+", spec: {containers: [{image: APP}]}}") + sleepy("function", "") + sleepy("stopping", ", rouse.dev/idle: stop"))
	instance := u.get("function", "/")
	u.untilFrozen("function-00001")
	u.untilReplicas("function-00001", 0)
	u.until("there is no Pod", func() bool { return u.run("kubectl", "get", "pods", "-o", "name") == "" })
	u.until("two sandboxes are prepared", func() bool { return strings.Count(strings.Join(u.children(), ""), "\x00init\x00") == 2 })

	for _, want := range [][2]string{{"service", "prepared"}, {"stopping", "prepared"}, {"function", "frozen"}} {
		_, from := u.wake(want[0], "/")
		equal(t, want[0]+" wakes from", from, want[1])
	}
	again, from := u.wake("function", "/")
	equal(t, "the instance", again, instance)
	equal(t, "a warm request's start", from, "")
	// In an emulator kubectl can take longer to start than the function takes to sleep again.
	awake := u.startLoad(1, u.url("function", "/"))
	u.until("its Pod is back", func() bool { return strings.Contains(u.run("kubectl", "get", "pods", "-o", "name"), instance) })
	awake.finish()
}

func TestAFrozenInstanceIsNotProbedAndGivesWayWhenItMust(t *testing.T) {
	t.Parallel()
	u := ownServer(t)
	u.run("kubectl", "create", "secret", "generic", "early", "--from-literal=TARGET=old")
	u.run("kubectl", "create", "secret", "generic", "late", "--from-literal=TARGET=old")
	u.run("kubectl", "create", "secret", "generic", "labelled")
	var manifest string
	for name, fields := range map[string]string{
		"probed": "livenessProbe: {httpGet: {path: /health}, periodSeconds: 1, timeoutSeconds: 2, failureThreshold: 2}, envFrom: [{secretRef: {name: labelled}}]",
		"early":  "envFrom: [{secretRef: {name: early}}]", "late": "envFrom: [{secretRef: {name: late}}]",
		"killed": "", "restarted": "", "deleted": "",
	} {
		manifest += "---\n" + ksvc(name, "{"+freezing+", spec: {containers: [{image: APP, "+fields+"}]}}")
	}
	u.apply(manifest)
	renew := func(name string) {
		u.run("kubectl", "patch", "secret", name, "-p", `{"stringData": {"TARGET": "new"}}`)
	}
	u.get("early", "/")
	renew("early")
	probed := u.untilFrozen("probed-00001")

	u.run("kubectl", "label", "secret", "labelled", "seen=yes")
	u.untilFrozen("late-00001")
	renew("late")
	u.untilFrozen("restarted-00001")
	u.run("rouse", "restart", "restarted")
	u.untilFrozen("deleted-00001")
	u.run("rouse", "delete", "deleted")
	for _, name := range []string{"early", "late", "restarted", "deleted"} {
		u.until(name+" has no program", func() bool { return u.programs(name+"-00001") == 0 })
	}
	equal(t, "a Secret that changed while it ran", u.get("early", "/"), "Hello new!\n")
	equal(t, "a Secret that changed while it slept", u.get("late", "/"), "Hello new!\n")

	u.must(syscall.Kill(u.untilFrozen("killed-00001"), syscall.SIGKILL))
	_, err := post(u.transport(), u.url("killed", "/"))
	u.must(err)

	u.untilFrozen("killed-00001") // a whole window, in which a probe would have failed
	equal(t, "the process with a liveness probe", u.frozen("probed-00001"), probed)
	_, from := u.wake("probed", "/sicken")
	equal(t, "it wakes from", from, "frozen")
	u.until("its probe runs again", func() bool {
		_, wasSick := u.ask(u.url("probed", "/sicken"))
		return wasSick == "false"
	})
}

func TestWithNoSleepMemoryEveryWakeIsCold(t *testing.T) {
	t.Parallel()
	u := ownServer(t, "--sleep-memory", "0")
	u.apply(ksvc("cold", "{"+freezing+", spec: {containers: [{image: APP}]}}"))
	u.untilReplicas("cold-00001", 0)
	u.until("nothing is kept", func() bool { return len(u.children()) == 0 })
	_, from := u.wake("cold", "/")
	equal(t, "it wakes from", from, "cold")
}
