//go:build linux

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"rouse.dev/rouse/internal/testenv"
)

func asNobody(cmd *exec.Cmd) {
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: 65534, Gid: 65534}
}
func withoutRunc(cmd *exec.Cmd) { cmd.Env = append(os.Environ(), "PATH=/absent") }
func unchanged(*exec.Cmd)       {}

// upAs starts a server, and returns what it says until it is ready or has ended. The error is its exit's.
func upAs(t *testing.T, change func(*exec.Cmd), args ...string) (u *user, said string, err error) {
	t.Helper()
	u = &user{t: t, namespace: "default"}
	dir, err := os.MkdirTemp("", "rouse-isolation") // the test's own folder is closed to other users
	u.must(errors.Join(err, os.Chmod(dir, 0o777)))
	u.server = newServer(dir, args...)
	t.Cleanup(func() { u.must(errors.Join(u.stop(), os.RemoveAll(dir))) })
	u.cmd = exec.Command(built("rouse"), u.args...)
	u.cmd.Dir, u.cmd.SysProcAttr = "/", &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	change(u.cmd)
	output, err := u.cmd.StdoutPipe()
	u.cmd.Stderr = u.cmd.Stdout
	u.must(errors.Join(err, u.cmd.Start()))
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if said += lines.Text() + "\n"; strings.HasPrefix(lines.Text(), "Rouse is ready") {
			return u, said, nil
		}
	}
	return u, said, u.cmd.Wait()
}

func TestUpSaysWhichIsolationItTook(t *testing.T) {
	t.Parallel()
	needContainers(t)
	for name, c := range map[string]struct {
		change func(*exec.Cmd)
		args   []string
		says   []string
	}{
		"root and runc": {unchanged, nil, []string{"Isolation: container."}},
		"no root":       {asNobody, nil, []string{"Isolation: process.", "run as you", "again with sudo", "Warning: --subnet has no effect", "Warning: --host-port"}},
		"no runc":       {withoutRunc, nil, []string{"Isolation: process.", "run as root", "apt install runc"}},
		"asked for":     {unchanged, []string{"--isolation", "process"}, []string{"Isolation: process."}},
	} {
		t.Run(name, func(t *testing.T) {
			u, said, err := upAs(t, c.change, c.args...)
			u.must(err)
			contains(t, said, append(c.says, "Rouse is ready")...)
		})
	}
}

func TestUpRefusesAnIsolationThatItCannotGive(t *testing.T) {
	t.Parallel()
	needContainers(t)
	for _, c := range []struct {
		change     func(*exec.Cmd)
		args, says string
	}{
		{asNobody, "--isolation container", "again with sudo"},
		{withoutRunc, "--isolation container", "apt install runc"},
		{asNobody, "--runtime-images", "again with sudo"},
		{unchanged, "--isolation process --runtime-images", "--runtime-images needs containers"},
		{asNobody, "--oci-runtime other=/bin/sh", "again with sudo"},
		{unchanged, "--isolation process --oci-runtime other=/bin/sh", "--oci-runtime needs containers"},
		{unchanged, "--oci-runtime ../other=/bin/sh", "must be a name in lower case and a program"},
		{unchanged, "--oci-runtime other=/absent", "--oci-runtime other cannot be run"},
		{unchanged, "--oci-runtime other=/bin/sh --oci-runtime other=/bin/sh", "lists other twice"},
		{unchanged, "--isolation vm", "must be auto, container or process"},
	} {
		_, said, err := upAs(t, c.change, strings.Fields(c.args)...)
		if err == nil || !strings.Contains(said, c.says) || strings.Count(said, "\n") != 1 {
			t.Errorf("%s: want a failure in one line with %q, got %v: %s", c.args, c.says, err, said)
		}
	}
}

// onHost deploys the test's program as the one program of a toolchain.
func (u *user) onHost(name string) {
	u.t.Helper()
	_, err := u.try(fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: config-runtimes}\ndata: {app: '{files: {find.sh: echo program %s}}'}\n", built("app")),
		"kubectl", "-n", "knative-serving", "apply", "-f", "-")
	u.must(err)
	u.apply(ksvc(name, "{spec: {containers: [{image: host.rouse.local/app, command: [app]}]}}"))
}

func TestWithoutRootImagesAreRefusedAndProcessesEndWithTheServer(t *testing.T) {
	t.Parallel()
	testenv.Root(t) // to become another user, in a network of the test's own
	u, _, err := upAs(t, asNobody)
	u.must(err)
	contains(t, u.fails(ksvc("boxed", plain), "rouse", "apply", "-f", "-"), "sudo rouse up", "source")

	u.onHost("bare")
	equal(t, "the user", u.get("bare", "/user"), "65534:65534")
	pid, _, _ := strings.Cut(u.get("bare", "/read?path=/proc/self/stat"), " ")
	_, err = strconv.Atoi(pid)
	u.must(errors.Join(err, u.cmd.Process.Kill()))
	_ = u.cmd.Wait()
	u.until("the instance has ended", func() bool {
		line, _ := os.ReadFile("/proc/" + pid + "/cmdline") // empty for one that is not yet reaped
		return len(line) == 0
	})
}

func TestImagesArePrunedBesideAHostsToolchain(t *testing.T) {
	t.Parallel()
	u := ownServer(t)
	u.onHost("bare")
	equal(t, "the user", u.get("bare", "/user"), "1000:1000")
	u.run("rouse", "image", "prune")
	if images := u.run("rouse", "image", "list"); strings.Contains(images, "host.rouse.local") {
		t.Errorf("a toolchain is listed as an image:\n%s", images)
	}
	u.get("bare", "/")
}
