//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// wakeful annotations keep an instance however long a test takes.
const wakeful = `metadata: {annotations: {autoscaling.knative.dev/min-scale: "1", autoscaling.knative.dev/max-scale: "1"}}`

func (u *user) podsOf(service string) []corev1.Pod {
	u.t.Helper()
	var list corev1.PodList
	u.must(u.client.List(u.t.Context(), &list, client.InNamespace(u.namespace), client.MatchingLabels{servingv1.ServiceLabel: service}))
	return list.Items
}

// onlyPod waits until the status has the containers, which on a cluster is a moment after they serve.
func (u *user) onlyPod(service string) (pod corev1.Pod) {
	u.t.Helper()
	u.until(service+" has one pod", func() bool {
		pods := u.podsOf(service)
		if len(pods) == 1 {
			pod = pods[0]
		}
		return len(pods) == 1 && len(pod.Status.ContainerStatuses) > 0 && (!onCluster || pod.Status.PodIP != "")
	})
	return pod
}

func (u *user) firstContainer(service string) corev1.ContainerStatus {
	u.t.Helper()
	pod := u.onlyPod(service)
	return pod.Status.ContainerStatuses[slices.IndexFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == pod.Spec.Containers[0].Name })]
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

func (u *user) untilRestarts(service string, least int32) {
	u.t.Helper()
	u.until(fmt.Sprintf("%s has restarted %d times", service, least), func() bool { return u.firstContainer(service).RestartCount >= least })
}

// streamOf starts kubectl, and returns its output and a function that waits for its end.
func (u *user) streamOf(args ...string) (*bufio.Reader, func() error) {
	u.t.Helper()
	cmd := u.command("kubectl", args...)
	stdout, err := cmd.StdoutPipe()
	u.must(err)
	u.must(cmd.Start())
	u.t.Cleanup(func() { _ = cmd.Wait() })
	limit := time.AfterFunc(5*time.Minute, func() { _ = cmd.Process.Kill() })
	u.t.Cleanup(func() { limit.Stop() })
	return bufio.NewReader(stdout), cmd.Wait
}

func (u *user) readPast(output *bufio.Reader, text string) {
	u.t.Helper()
	for line := ""; !strings.Contains(line, text); {
		var err error
		if line, err = output.ReadString('\n'); err != nil {
			u.t.Fatalf("the output ended before %q: %v", text, err)
		}
	}
}

func TestKubectlShowsPodsAndChangesNone(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("shown", "{"+wakeful+", spec: {containers: [{image: APP}]}}"))
	u.onlyPod("shown") // kubectl does not wait for a selector to match
	u.run("kubectl", "wait", "pod", "-l", "serving.knative.dev/revision=shown-00001", "--for", "condition=Ready", "--timeout", "3m")
	pod := u.onlyPod("shown")
	contains(t, pod.Name, "shown-00001-deployment-")
	equal(t, "owner", pod.OwnerReferences[0].UID, u.revision("shown-00001").UID)
	equal(t, "image", pod.Spec.Containers[0].Image, u.revision("shown-00001").Status.ContainerStatuses[0].ImageDigest)
	equal(t, "table", strings.Join(strings.Fields(u.run("kubectl", "get", "po"))[:9], " "), "NAME READY STATUS RESTARTS AGE "+pod.Name+" 1/1 Running 0")
	contains(t, u.run("kubectl", "get", "all"), "pod/"+pod.Name)
	contains(t, u.run("kubectl", "get", "pods", "-A", "-o", "wide", "--field-selector", "status.phase=Running"), pod.Name, pod.Status.PodIP)
	contains(t, u.run("kubectl", "describe", "pod", pod.Name), "Revision/shown-00001", "user-container", "Restart Count:")
	contains(t, u.run("kubectl", "explain", "pod.status.containerStatuses.restartCount"), "integer")
	for _, args := range [][]string{{"delete", "pod", pod.Name}, {"label", "pod", pod.Name, "a=b"}, {"exec", pod.Name, "--", "/app"}} {
		contains(t, u.fails("", "kubectl", args...), "rouse restart")
	}
	contains(t, u.fails("", "kubectl", "run", "mine", "--image", appImage), "rouse deploy")

	u.run("kubectl", "delete", "namespace", u.namespace, "--timeout", "3m")
	u.until("the pod is gone", func() bool { return apierrors.IsNotFound(u.read(pod.Name, new(corev1.Pod))) })
}

func TestAWatchSeesAPodGoAndAnotherWake(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	changes, _ := u.streamOf("get", "pods", "--watch", "--output-watch-events")
	u.apply(ksvc("napper", "{"+drowsy+", spec: {containers: [{image: APP}]}}"))
	load := u.startLoad(1, u.url("napper", "/work?ms=100")) // or it may sleep before a kubelet has seen it ready
	u.readPast(changes, either("1/1", "2/2"))
	load.finish()
	u.readPast(changes, "Terminating")
	u.readPast(changes, "DELETED")
	equal(t, "pods of a sleeping service", len(u.podsOf("napper")), 0)
	name := u.get("napper", "/env?name=HOSTNAME")
	u.readPast(changes, name)
}

func TestKubectlLogsFollowOneRun(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("talker", "{"+wakeful+", spec: {containers: [{image: APP}]}}"))
	pod := u.onlyPod("talker").Name
	followed, ended := u.streamOf("logs", "-f", pod)
	u.readPast(followed, "started")
	u.get("talker", "/log?text=news")
	equal(t, "status of an exit", u.status("talker", "/exit"), http.StatusBadGateway)
	rest, err := io.ReadAll(followed)
	u.must(err)
	u.must(ended())
	contains(t, string(rest), "news\nrouse: Exited")

	u.untilRestarts("talker", 1)
	last := u.firstContainer("talker").LastTerminationState.Terminated
	equal(t, "last state", fmt.Sprint(last.Reason, last.ExitCode), "Error3")
	u.get("talker", "/log?text=again")
	u.until("the line is stored", func() bool { return u.run("kubectl", "logs", pod, "--tail", "1") == "again\n" })
	for flags, want := range map[string]string{
		pod + " --previous":                     "started talker-00001\n" + string(rest),
		pod + " --since 1h":                     "started talker-00001\nagain\n",
		pod + " --limit-bytes 5":                "start",
		"-l serving.knative.dev/service=talker": "started talker-00001\nagain\n",
	} {
		equal(t, flags, u.run("kubectl", strings.Fields("logs "+flags)...), want)
	}
	stamp, _, _ := strings.Cut(u.run("kubectl", "logs", pod, "--timestamps"), " ")
	_, err = time.Parse(time.RFC3339Nano, stamp)
	u.must(err)
}

func TestPodsSayWhyTheyDoNotRun(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for name, c := range map[string]struct{ spec, status string }{
		"crash":  {"containers: [{image: APP, args: [exit]}]", " CrashLoopBackOff"},
		"init":   {"initContainers: [{image: APP, args: [exit]}], containers: [{image: APP}]", "Init:CrashLoopBackOff"},
		"config": {"containers: [{image: APP, envFrom: [{secretRef: {name: absent}}]}]", "CreateContainerConfigError"},
	} {
		changes, _ := u.streamOf("get", "pods", "--watch", "-l", servingv1.ServiceLabel+"="+name)
		u.fails(ksvc(name, "{"+wakeful+", spec: {"+c.spec+"}}"), "rouse", "apply", "--timeout", "3m", "-f", "-")
		u.readPast(changes, c.status)
	}
	equal(t, "the log of a crash", u.run("kubectl", "logs", "--previous", u.onlyPod("crash").Name), "no database\n")
}

// untilWarned waits for a line in a service's log and for an Event on its first revision.
func (u *user) untilWarned(service, reason, text string) {
	u.t.Helper()
	u.until("the log of "+service+" says "+text, func() bool {
		log := u.run("rouse", "logs", service)
		return strings.Contains(log, "rouse: "+reason) && strings.Contains(log, text)
	})
	u.until(service+" has an Event that says "+text, func() bool {
		var events corev1.EventList
		u.must(u.client.List(u.t.Context(), &events, client.InNamespace(u.namespace),
			client.MatchingFields{"involvedObject.name": service + "-00001", "type": corev1.EventTypeWarning, "reason": reason}))
		return len(events.Items) > 0 && strings.Contains(events.Items[0].Message, text)
	})
}

func TestProbesOfEveryKind(t *testing.T) {
	t.Parallel()
	for kind, handler := range map[string]string{
		"httpGet":   "{path: /health, port: 8080}",
		"tcpSocket": "{port: 9000}",
		"grpc":      "{port: 8080}",
		"exec":      "{command: [/app, exists, /health/ok]}",
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			well := map[string]string{"ok": ""}
			u.putConfigMap("health", well)
			var manifests []string
			for _, name := range []string{"readiness", "liveness", "startup"} {
				manifests = append(manifests, ksvc(name, fmt.Sprintf(`{%s, spec: {volumes: [{name: health, configMap: {name: health}}], containers: [{
					image: APP, env: [{name: HEALTH_FILE, value: /health/ok}], volumeMounts: [{name: health, mountPath: /health}],
					%sProbe: {%s: %s, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 3}}]}}`, wakeful, name, kind, handler)))
			}
			u.apply(strings.Join(manifests, "---\n"))

			u.until("the startup probe has passed", func() bool { return isReady(new(u.onlyPod("startup"))) && isReady(new(u.onlyPod("readiness"))) })
			u.putConfigMap("health", nil)
			u.until("the instance is unready", func() bool { return !isReady(new(u.onlyPod("readiness"))) })
			u.untilRestarts("liveness", 1)
			equal(t, "restarts after a startup probe has passed", u.firstContainer("startup").RestartCount, 0)
			equal(t, "status of an exit", u.status("startup", "/exit"), http.StatusBadGateway)
			u.untilRestarts("startup", 2)

			u.putConfigMap("health", well)
			equal(t, "the answer to a request that waits for readiness", u.get("readiness", "/health"), "ok")
			equal(t, "restarts for readiness", u.firstContainer("readiness").RestartCount, 0)
			for _, name := range []string{"liveness", "startup"} {
				u.until(name+" serves again", func() bool { return u.status(name, "/health") == http.StatusOK })
				u.untilWarned(name, either("Unhealthy", "Exited"), either(name+" probe fails", "is restarted"))
			}
		})
	}
}

func TestRunningOutOfMemoryIsNamed(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("greedy", "{"+wakeful+", spec: {containers: [{image: APP, resources: {limits: {memory: 64Mi}}}]}}"))
	equal(t, "status past the limit", u.status("greedy", "/hold?mb=200"), http.StatusBadGateway)
	u.untilRestarts("greedy", 1)
	equal(t, "last state", u.firstContainer("greedy").LastTerminationState.Terminated.Reason, "OOMKilled")
	u.untilWarned("greedy", "OOMKilled", "limit of 64Mi")
}

func TestThrottlingIsNamedOnce(t *testing.T) {
	// It runs alone. A small limit is also a small weight, so beside the busy instances of other
	// tests the program would get less than its limit, and not be throttled.
	u := newUser(t)
	u.apply(ksvc("busy", "{"+wakeful+", spec: {containers: [{image: APP, resources: {limits: {cpu: 50m}}}]}}"))
	load := u.startLoad(1, u.url("busy", "/burn?ms=500"))
	u.untilWarned("busy", "CPUThrottled", "CPU limit of 50m")
	load.finish()
	u.get("busy", "/burn?ms=11000")
	equal(t, "warnings", strings.Count(u.run("rouse", "logs", "busy"), "CPUThrottled"), 1)
}
