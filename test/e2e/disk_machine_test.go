//go:build linux && !cluster

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"rouse.dev/rouse/internal/disk"
	"rouse.dev/rouse/internal/testenv"
	"rouse.dev/rouse/internal/testenv/smalldisk"
)

// userOnDisk is eventUser with a data folder that is a disk of its own.
func userOnDisk(t *testing.T, kind string) (*user, *collector, *smalldisk.Disk) {
	t.Parallel()
	needContainers(t)
	testenv.Tool(t, "python3")
	listener, err := net.Listen("tcp", testsAddress+":0")
	if err != nil {
		t.Fatal(err)
	}
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	c := &collector{url: "http://host.rouse.internal:" + port}
	reports := &http.Server{Handler: c}
	go func() { _ = reports.Serve(listener) }()
	t.Cleanup(func() { _ = reports.Close() })
	s := newServer(t.TempDir(), "--host-port", port)
	d := smalldisk.Mount(t, s.data(), kind, 800)
	return launch(t, s), c, d
}

func TestAFullDiskRefusesWritesKeepsServingAndRecovers(t *testing.T) {
	u, c, d := userOnDisk(t, "ext4")
	ch := newChurn(u, c)
	u.apply(ksvc("cold", "{metadata: {annotations: {autoscaling.knative.dev/window: 6s, rouse.dev/idle: stop}}, spec: {containers: [{image: APP}]}}"))
	u.apply(ksvc("asleep", "{"+drowsy+", spec: {containers: [{image: APP}]}}"))
	u.apply(greeting("unwanted", "Nobody"))
	ch.expectStored(ch.acknowledged())
	u.untilReplicas("cold-00001", 0)
	u.untilReplicas("asleep-00001", 0)

	// It fills under writes, some of which so meet it half-way.
	stop := ch.start()
	u.until("writes are going on", func() bool { return len(ch.acknowledged()["image"]) > 1 })
	d.Fill()
	_ = stop()
	expectFull := func() {
		t.Helper()
		for kind, write := range ch.writes() {
			d.Fill()
			err := write(t.Context(), int(ch.numbers.Add(1)))
			words := []string{u.data() + " is full", "rouse image prune"}
			if kind == "call" || kind == "event" {
				words = []string{"503", "disk is full"}
			}
			contains(t, fmt.Sprint(kind, ": ", err), words...)
		}
		for _, name := range []string{"cold", "asleep", "rolling", "built", "job"} {
			d.Fill()
			u.get(name, "/")
		}
		for range 40 { // far more than a pipe holds
			u.get("cold", "/log?text="+strings.Repeat("dropped", 1000))
		}
	}
	expectFull()
	equal(t, "the API's reason is clear", isRefusal(ch.storeSecret(t.Context(), 0)), true)
	d.Fill()
	u.run("rouse", "delete", "unwanted")
	d.Fill()
	u.run("rouse", "image", "prune")
	u.run("rouse", "backup", filepath.Join(u.dir, "backup"))

	expectRecovered := func() {
		t.Helper()
		d.Free()
		for kind, write := range ch.writes() {
			testenv.Eventually(t, func() error { return ch.attempt(t.Context(), kind, write) })
		}
		ch.expectStored(ch.acknowledged())
		ch.expectDelivered(ch.acknowledged())
		u.get("cold", "/log?text=kept")
		u.until("output is kept again", func() bool { return strings.Contains(u.run("rouse", "logs", "cold"), "kept") })
	}
	expectRecovered()
	equal(t, "the output on the full disk is there", strings.Contains(u.run("rouse", "logs", "cold"), "dropped"), false)
	contains(t, u.log(), "the disk is full", "the disk has room again")

	d.Fill()
	u.crash(d.Fill)
	expectFull()
	u.must(u.stop())
	d.Fill()
	u.must(u.start())
	expectFull()
	expectRecovered()
}

func TestAProgramThatUsesUpTheReserveEndsNothing(t *testing.T) {
	u, _, d := userOnDisk(t, "tmpfs")
	u.apply(greeting("awake", "Still"))
	u.apply(ksvc("asleep", "{"+drowsy+", spec: {containers: [{image: APP}]}}"))
	u.apply(ksvc("frozen", "{"+freezing+", spec: {containers: [{image: APP}]}}"))
	u.untilReplicas("asleep-00001", 0)
	u.untilReplicas("frozen-00001", 0)
	u.until("a sandbox is prepared", func() bool {
		parked, _ := filepath.Glob(filepath.Join(u.data(), "run/runc/*/exec.fifo"))
		return len(parked) > 0 && slices.ContainsFunc(u.children(), func(child string) bool { return strings.Contains(child, "\x00init\x00") })
	})
	greed, sated := context.WithCancel(t.Context())
	var filling sync.WaitGroup
	defer filling.Wait()
	defer sated()
	filling.Go(func() {
		for ; greed.Err() == nil; time.Sleep(time.Millisecond) {
			d.Fill()
		}
	})
	u.until("the reserve is used up", func() bool {
		_, _ = u.try("", "rouse", "image", "prune")
		reserve, err := os.Stat(filepath.Join(u.data(), disk.ReserveFile))
		return err == nil && reserve.Size() < 14<<20
	})
	for _, name := range []string{"awake", "asleep", "frozen"} {
		u.get(name, "/")
	}
	sated()
	filling.Wait()
	d.Free()
	u.apply(greeting("awake", "Again"))
	equal(t, "afterwards", u.get("awake", "/"), "Hello Again!\n")
}

func TestABuildThatFillsTheDiskIsStoppedAndSaysSo(t *testing.T) {
	u, _, d := userOnDisk(t, "tmpfs")
	u.must(os.WriteFile(filepath.Join(d.Dir, "ballast"), make([]byte, 450<<20), 0o600))
	u.apply(greeting("steady", "Still"))
	_, err := u.try(fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: config-runtimes}\ndata: {python: %q}\n",
		"{files: {compile.sh: 'head -c 300M /dev/zero > large'}}"), "kubectl", "-n", "knative-serving", "apply", "-f", "-")
	u.must(err)
	u.until("the build fails for the disk", func() bool {
		output, _ := u.try(functionOf("greedy", "python", returning("'built'")), "rouse", "apply", "-f", "-")
		return strings.Contains(output, u.data()+" is full")
	})
	equal(t, "another service", u.get("steady", "/"), "Hello Still!\n")
	u.must(os.Remove(filepath.Join(d.Dir, "ballast")))
	u.until("it is built with no further deploy", func() bool { return u.storedFunction("greedy").IsReady() })
}
