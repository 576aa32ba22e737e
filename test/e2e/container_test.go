//go:build linux

package e2e

import (
	"bufio"
	"net/http"
	"os"
	"strings"
	"testing"
)

func TestProgramsMayShareAPortAndBindLocalhost(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for _, name := range []string{"one", "two"} {
		output := u.run("rouse", "deploy", appImage, "--name", name, "--port", "80", "--env", "LISTEN=localhost:80", "--env", "TARGET="+name)
		equal(t, "output", output, u.url(name, "\n"))
	}
	equal(t, "first", u.get("one", "/"), "Hello one!\n")
	equal(t, "second", u.get("two", "/"), "Hello two!\n")
	equal(t, "user", u.get("two", "/user"), "65532:0")
	contains(t, u.run("rouse", "list"), u.url("one", ""), u.url("two", ""))
	contains(t, u.run("rouse", "describe", "one"), "one-00001", appImage)
}

func TestLimitsAreEnforced(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run("rouse", "deploy", appImage, "--name", "bounded", "--memory", "64Mi", "--cpu", "500m")
	memory, cpu := "memory/memory.limit_in_bytes", "cpu/cpu.cfs_quota_us"
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err == nil {
		memory, cpu = "memory.max", "cpu.max"
	}
	equal(t, "memory limit", u.get("bounded", "/read?path=/sys/fs/cgroup/"+memory), "67108864\n")
	equal(t, "CPU quota", strings.Fields(u.get("bounded", "/read?path=/sys/fs/cgroup/"+cpu))[0], "50000")
	equal(t, "blocks held", u.get("bounded", "/hold?mb=20"), "1")
	equal(t, "status past the limit", u.status("bounded", "/hold?mb=200"), http.StatusBadGateway)
	equal(t, "blocks held after the restart", u.get("bounded", "/hold?mb=20"), "1")
	u.until("describe names the kill", func() bool { return strings.Contains(u.run("rouse", "describe", "bounded"), "OOMKilled") })
}

func TestProtocolsReachTheContainer(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("http1", "{spec: {timeoutSeconds: 2, containers: [{image: APP}]}}") + "---\n" +
		ksvc("http2", "{spec: {containers: [{image: APP, ports: [{name: h2c, containerPort: 9000}]}]}}"))
	equal(t, "default protocol", u.get("http1", "/proto"), "HTTP/1.1")
	equal(t, "protocol for h2c", u.get("http2", "/proto"), "HTTP/2.0")
	equal(t, "status of a slow request", u.status("http1", "/work?ms=4000"), http.StatusGatewayTimeout)
}

func TestLogsAreFollowedThroughASleep(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("talker", "{"+drowsy+", spec: {containers: [{image: APP}]}}"))
	follow := u.command("rouse", "logs", "-f", "talker")
	stdout, err := follow.StdoutPipe()
	u.must(err)
	u.must(follow.Start())
	t.Cleanup(func() { _ = follow.Wait() })
	lines := bufio.NewScanner(stdout)
	lines.Scan()
	equal(t, "stored line", lines.Text(), "started talker-00001")
	u.untilReplicas("talker-00001", 0)
	u.get("talker", "/log?text=news")
	lines.Scan()
	equal(t, "line of the next instance", lines.Text(), "started talker-00001")
	lines.Scan()
	equal(t, "new line", lines.Text(), "news")
}
