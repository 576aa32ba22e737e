//go:build linux

package e2e

import (
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/image/pack"
)

func TestFailedRevisionSaysWhyAndTakesNoTraffic(t *testing.T) {
	t.Parallel()
	deadline := "metadata: {annotations: {serving.knative.dev/progress-deadline: " + either("3s", "12s") + "}}"
	noImage := either("ContainerMissing", "ErrImagePull") // a cluster leaves dev.local to its nodes
	u := newUser(t)
	u.apply(greeting("steady", "Good"))
	load := u.startLoad(1, u.url("steady", "/work?ms=5"))
	for _, c := range []struct{ template, reason, says string }{
		{"{spec: {containers: [{image: dev.local/absent}]}}", noImage, either("load it with `rouse image load FILE`", "dev.local/absent")},
		{"{spec: {containers: [{image: APP, args: [exit]}]}}", "ExitCode5", "Its last output: no database"},
		{"{" + deadline + ", spec: {containers: [{image: APP, args: [deaf]}]}}", "ProgressDeadlineExceeded", "does not listen on port 8080: make it listen on $PORT"},
		{"{" + deadline + ", spec: {containers: [{image: APP, env: [{name: LISTEN, value: ':3000'}]}]}}", "ProgressDeadlineExceeded", "listens on port 3000"},
		{"{spec: {containers: [{image: APP, ports: [{containerPort: 80}]}, {image: APP, name: side, args: [exit]}]}}", "ExitCode5", "The container side exited"},
		{"{spec: {containers: [{image: 'dev.local/app:v2'}]}}", noImage, either("dev.local/app:latest, which is loaded", "dev.local/app:v2")},
		{"{spec: {containers: [{image: APP, command: [/absent]}]}}", "CreateContainerError", "/absent"},
		{"{spec: {containers: [{image: APP, envFrom: [{secretRef: {name: absent}}]}]}}", "CreateContainerConfigError", `the Secret "absent" does not exist`},
	} {
		said := u.fails(ksvc("steady", c.template), "rouse", "apply", "-f", "-")
		contains(t, said, "steady-00001 still gets 100%")
		if c.reason == "ProgressDeadlineExceeded" { // on a busy machine it may pass before the program runs
			u.until("the cause is named", func() bool { return strings.Contains(u.service("steady").Status.Condition("Ready").Message, c.says) })
		} else {
			contains(t, said, c.says)
		}
		status := u.service("steady").Status
		equal(t, "reason", u.revision(status.LatestCreatedRevisionName).Status.Condition("Ready").Reason, c.reason)
		equal(t, "latest ready revision", status.LatestReadyRevisionName, "steady-00001")
		equal(t, "answer", u.get("steady", "/"), "Hello Good!\n")
	}
	u.untilReplicas("steady-00003", 0)

	u.apply("{apiVersion: v1, kind: Secret, metadata: {name: absent}, stringData: {TARGET: Healed}}")
	u.untilReady("steady")
	equal(t, "answer once the Secret is there", u.get("steady", "/"), "Hello Healed!\n")
	load.finish()
}

// withSidecar returns a Service whose second container has no probe, the given fields, and a volume at /v.
func withSidecar(name, fields string) string {
	return ksvc(name, "{"+wakeful+", spec: {volumes: [{name: v, emptyDir: {}}], containers: [{image: APP, ports: [{containerPort: 8080}]}, "+
		"{image: APP, name: side, volumeMounts: [{name: v, mountPath: /v}], "+fields+"}]}}")
}

func TestASidecarThatKeepsExitingGetsItsRevisionNoTraffic(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("pair", plain))
	// Each run but the first lasts long enough to look sound.
	broken := withSidecar("pair", "args: [stumble, /v/tried], env: [{name: LISTEN, value: ':3000'}, {name: LIFE, value: 3s}]")
	contains(t, u.fails(broken, "rouse", "apply", "-f", "-"), "The container side exited", "pair-00001 still gets 100%")
	u.until("two such runs have ended", func() bool { return strings.Count(u.run("rouse", "logs", "pair"), "gave up") > 1 })
	equal(t, "latest ready revision", u.service("pair").Status.LatestReadyRevisionName, "pair-00001")
	equal(t, "the revision that answers", u.get("pair", "/env?name=K_REVISION"), "pair-00001")
}

func TestARestartKeepsItsInstanceIfTheNewSidecarExits(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run("rouse", "secret", "set", "side", "LISTEN=:3000")
	u.apply(withSidecar("pair", "envFrom: [{secretRef: {name: side}}]"))
	before := u.get("pair", "/env?name=HOSTNAME")
	u.run("rouse", "secret", "set", "side", "LIFE="+either("100ms", "1s"))
	contains(t, u.fails("", "rouse", "restart", "pair"), "The container side exited", "any new one may fail too")
	equal(t, "the instance that answers", u.get("pair", "/env?name=HOSTNAME"), before)
}

func (u *user) untilDeploying(name string) {
	u.t.Helper()
	u.until(name+" is neither ready nor failed", func() bool { return u.service(name).Status.Condition("Ready").Status == "Unknown" })
}

func TestARevisionWhoseSecretHasComeIsNoLongerFailed(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.fails(ksvc("late", "{spec: {containers: [{image: APP, args: [deaf], envFrom: [{secretRef: {name: late}}]}]}}"), "rouse", "apply", "-f", "-")
	u.run("rouse", "secret", "set", "late", "TARGET=Late")
	u.untilDeploying("late")
}

func TestLoadingAMissingImageHealsItsService(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.fails("", "rouse", "deploy", "dev.local/late")
	u.until("all conditions are False", func() bool {
		status := u.service("late").Status
		return status.Condition("ConfigurationsReady").Status == "False" && status.Condition("RoutesReady").Status == "False"
	})
	var archive strings.Builder
	u.must(pack.Binary(&archive, "dev.local/late", built("app"), pack.Options{User: "1234:5678"}))
	_, err := u.try(archive.String(), "rouse", "image", "load", "-")
	u.must(err)
	u.untilReady("late")
	equal(t, "the image's user", u.get("late", "/user"), "1234:5678")
}

func TestUpSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	u.must(err)
	defer func() { _ = taken.Close() }()
	for name, c := range map[string]struct {
		change func(*exec.Cmd)
		says   string
	}{
		"port":   {func(cmd *exec.Cmd) { cmd.Args = append(cmd.Args, "--http", taken.Addr().String()) }, "is in use: stop the program"},
		"folder": {func(cmd *exec.Cmd) { cmd.Args = append(cmd.Args, "--data", u.data()) }, "--data"},
		"domain": {func(cmd *exec.Cmd) { cmd.Args = append(cmd.Args, "--domain", "https://example.com") }, "no scheme or port"},
	} {
		cmd := exec.CommandContext(t.Context(), built("rouse"), newServer(t.TempDir()).args...)
		c.change(cmd)
		output, err := cmd.CombinedOutput()
		if err == nil || !strings.Contains(string(output), c.says) || strings.Count(string(output), "\n") != 1 {
			t.Errorf("%s: want a failure in one line with %q, got %v: %s", name, c.says, err, output)
		}
	}
}

func TestProbeThatHangsWithAChildStillRestartsTheProgram(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("stuck", "{spec: {containers: [{image: APP, livenessProbe: {exec: {command: [/app, spawn]}, periodSeconds: 1, failureThreshold: 1}}]}}"))
	u.until("it has been restarted", func() bool { return strings.Count(u.run("rouse", "logs", "stuck"), "started stuck-00001") > 1 })
}

func TestProgramThatStopsStartingIsRefusedPromptlyAndHeals(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	volume, mount := u.deployKeeper()
	u.get("keeper", "/write?path=/v/ok")
	u.apply(ksvc("needy", "{"+drowsy+", spec: {"+volume+", initContainers: [{image: APP, args: [exists, /v/ok], "+mount+"}], containers: [{image: APP}]}}"))
	u.get("keeper", "/remove?path=/v/ok")
	u.untilReplicas("needy-00001", 0)
	u.until("no program is left", func() bool { return u.programs("needy-00001") == 0 })

	equal(t, "status", u.status("needy", "/"), http.StatusServiceUnavailable)
	contains(t, u.untilFailed("needy").Message, "exited with code 1", "/v/ok: no such file")
	u.get("keeper", "/write?path=/v/ok")
	u.untilReady("needy")
	equal(t, "answer", u.get("needy", "/"), "Hello World!\n")
}
