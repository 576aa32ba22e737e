//go:build linux && !cluster

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/backend/container/runc"
	"rouse.dev/rouse/internal/testenv"
)

// listeners returns the ports and paths at which the server listens on the host.
func (u *user) listeners() string {
	own := map[string]bool{}
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", u.cmd.Process.Pid))
	u.must(err)
	for _, path := range descriptors {
		target, _ := os.Readlink(path)
		own[target] = true
	}
	var found []string
	for _, kind := range []string{"tcp", "tcp6", "unix"} {
		table, _ := os.ReadFile("/proc/thread-self/net/" + kind)
		for line := range strings.Lines(string(table)) {
			switch f := strings.Fields(line); {
			case kind == "unix" && f[3] == "00010000" && own["socket:["+f[6]+"]"]:
				found = append(found, f[len(f)-1])
			case kind != "unix" && f[3] == "0A" && own["socket:["+f[9]+"]"]:
				port, _ := strconv.ParseUint(f[1][len(f[1])-4:], 16, 16)
				found = append(found, fmt.Sprint(port))
			}
		}
	}
	slices.Sort(found)
	return strings.Join(slices.Compact(found), " ")
}

func TestInstancesAndBuildsReachOnlyTheGateway(t *testing.T) {
	t.Parallel()
	const admin = "8181"
	u := ownServer(t, "--admin", ":"+admin)
	u.configure("config-runtimes", "text", "{suffix: .txt, run: [app], files: {find.sh: echo program "+built("app")+", compile.sh: xargs app try <main.txt >tried}}")
	u.apply("{apiVersion: eventing.knative.dev/v1, kind: Broker, metadata: {name: default}}\n---\n" +
		ksvc("other", "{"+wakeful+", spec: {containers: [{image: APP}]}}") + "---\n" +
		ksvc("root", "{spec: {containers: [{image: APP, securityContext: {runAsUser: 0}}]}}"))
	u.until("the storage of events runs", func() bool {
		_, err := os.Stat(filepath.Join(u.data(), "events"))
		return err == nil
	})
	equal(t, "where the server listens, with its etcd and NATS", u.listeners(), "6443 8080 "+admin+" 8443")

	other := netip.MustParseAddr(u.onlyPod("other").Status.PodIP)
	router := netip.PrefixFrom(other, 24).Masked().Addr().Next().String()
	conn, err := net.Dial("tcp", router+":"+admin)
	u.must(err)
	u.must(conn.Close())

	const refused, absent = "connection refused", "no such file or directory"
	want := map[string]string{"other.default:80": "open", "/etc/hosts": "open", other.String() + ":8080": refused}
	for _, host := range []string{router, u.address, "127.0.0.1", "host.rouse.internal"} {
		want[host+":"+admin] = refused
	}
	for _, name := range []string{"", "kubeconfig", "pki", "etcd", "events"} {
		path := filepath.Join(u.data(), name)
		_, err := os.Stat(path)
		u.must(err)
		want[path], want["/proc/1/root"+path], want["/tmp/../.."+path] = absent, absent, absent
	}
	targets := slices.Sorted(maps.Keys(want))
	u.apply(functionOf("built", "text", strings.Join(targets, "\n")))
	for who, tried := range map[string]string{
		"a build":     u.get("built", "/read?path=/kubeless/tried"),
		"a function":  u.get("built", "/try?targets="+strings.Join(targets, ",")),
		"an instance": u.get("root", "/try?targets="+strings.Join(targets, ",")),
	} {
		equal(t, "the tries of "+who, strings.Count(tried, "\n"), len(want))
		for line := range strings.Lines(tried) {
			if target, _, _ := strings.Cut(line, " "); !strings.HasSuffix(line, " "+want[target]+"\n") {
				t.Errorf("%s: want %q of %s", who, want[target], line)
			}
		}
	}
}

func TestTheOperatorSetsTheBoundsOfContainers(t *testing.T) {
	t.Parallel()
	u := ownServer(t, "--max-memory", "256Mi", "--sleep-memory", "0")
	loose := ksvc("loose", "{spec: {containers: [{image: APP, securityContext: {allowPrivilegeEscalation: true, seccompProfile: {type: Unconfined}}}]}}")
	contains(t, u.fails(loose, "rouse", "apply", "-f", "-"), "unconfined-containers")
	u.configure("config-features", "unconfined-containers", "enabled")
	u.until("the gate is open", func() bool {
		_, err := u.try(loose, "rouse", "apply", "-f", "-")
		return err == nil
	})
	contains(t, u.get("loose", "/read?path=/proc/self/status"), "NoNewPrivs:\t0", "Seccomp:\t0")

	equal(t, "blocks held with no limit", u.get("loose", "/hold?mb=150"), "1")
	equal(t, "status past the memory of all", u.status("loose", "/hold?mb=150"), http.StatusBadGateway)
	u.untilWarned("loose", "OOMKilled", "--max-memory")
}

func TestAFullScratchDiskIsNamedAndEmptied(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("messy", "{"+wakeful+", spec: {containers: [{image: APP, securityContext: {readOnlyRootFilesystem: true}, resources: {limits: {ephemeral-storage: 4Mi}}}]}}"))
	first := u.onlyPod("messy").Name
	u.status("messy", "/fill?path=/tmp/file&mb=5")
	u.untilWarned("messy", "Evicted", "limit of 4Mi of scratch disk")
	u.until("another Pod has its place", func() bool { return u.onlyPod("messy").Name != first })
	u.answers("messy", map[string]string{"/read?path=/tmp/file": absentError})
}

func TestARestartClearsTheContainersOfRuntimesThatAreGone(t *testing.T) {
	t.Parallel()
	needContainers(t)
	program := "runc"
	if runc.Unified() { // crun refuses a machine with both versions
		program = "crun"
	}
	dir := t.TempDir()
	for _, name := range []string{"unlisted", "removed"} {
		script := fmt.Sprintf("#!/bin/sh\necho \"$*\" >>\"$0.calls\"\nexec %s \"$@\"\n", testenv.Tool(t, program))
		if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	flags := []string{"--oci-runtime", "unlisted=" + dir + "/unlisted", "--oci-runtime", "removed=" + dir + "/removed"}
	u := ownServer(t, flags...)
	in := func(class, metadata string) string {
		return ksvc(class, "{"+metadata+", spec: {runtimeClassName: "+class+", containers: [{image: APP}]}}")
	}
	contains(t, u.fails(in("unknown", wakeful), "rouse", "apply", "-f", "-"), "--oci-runtime unknown=PATH")
	u.apply(in("unlisted", wakeful) + "---\n" + in("removed", freezing))
	u.untilFrozen("removed-00001")

	var id string
	u.args = u.args[:len(u.args)-len(flags)]
	u.crash(func() {
		id = u.id()
		equal(t, "the processes that are left", len(u.traces(id)["process"]), 2)
		u.must(os.Remove(dir + "/removed"))
	})
	left := u.traces(id)
	equal(t, "the processes and cgroups after the start", fmt.Sprint(left["process"], left["cgroup"]), "[] []")
	calls, err := os.ReadFile(dir + "/unlisted.calls")
	u.must(err)
	contains(t, string(calls), " start ", " delete --force ")
	if _, err := os.Stat(u.data() + "/run/runtimes"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the runtimes' state is left: %v", err)
	}
	equal(t, "status without the runtime", u.status("unlisted", "/"), http.StatusServiceUnavailable)
}
