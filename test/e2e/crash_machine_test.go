//go:build linux && !cluster

package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/nftables"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	"sigs.k8s.io/controller-runtime/pkg/client"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

const (
	// crashVariable is ROUNDS,SEED. With it the test is also timed, so it needs a quiet machine.
	crashVariable = "ROUSE_E2E_CRASH"
	backWithin    = 5 * time.Second
)

func TestKillsAtRandomMomentsLoseNothingAndLeaveNothing(t *testing.T) {
	var rounds, seed uint64
	asked := os.Getenv(crashVariable)
	if _, err := fmt.Sscanf(cmp.Or(asked, "3,1"), "%d,%d", &rounds, &seed); err != nil {
		t.Fatalf("%s must be ROUNDS,SEED: %v", crashVariable, err)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	u, c := eventUser(t)
	ch := newChurn(u, c)
	u.apply(ksvc("scratch", `{metadata: {annotations: {autoscaling.knative.dev/min-scale: '2'}}, spec: {
		volumes: [{name: v, emptyDir: {medium: Memory}}], containers: [{image: APP, volumeMounts: [{name: v, mountPath: /v}]}]}}`))
	u.apply(ksvc("frozen", "{"+freezing+", spec: {containers: [{image: APP}]}}"))
	ch.expectStored(ch.acknowledged())
	u.untilReplicas("frozen-00001", 0)
	u.recoverAtTheEnd()

	var times []time.Duration
	for round := range rounds {
		after, again := time.Duration(random.Int64N(int64(3*time.Second))), time.Duration(random.Int64N(int64(4*time.Second)))
		stop := ch.start()
		time.Sleep(after)
		u.kill()
		_ = stop()
		id := u.id()
		left := u.remains(id)
		if again < time.Second {
			u.killStart(again)
			left = append(left, u.remains(id)...)
		}

		began := time.Now()
		u.must(u.start())
		ready := time.Since(began).Round(time.Millisecond)
		ch.askEveryService()
		times = append(times, time.Since(began).Round(time.Millisecond))
		t.Logf("round %d: killed after %v, leaving %d things; ready after %v, and all services answer after %v", round+1, after.Round(time.Millisecond), len(left), ready, times[round])
		if asked != "" && times[round] > backWithin {
			t.Errorf("that is more than %v", backWithin)
		}
		u.expectGone(id, left)
		ch.expectStored(ch.acknowledged())
		if t.Failed() {
			t.FailNow()
		}
	}
	ch.expectDelivered(ch.acknowledged())
	u.expectCleanStop()
	slices.Sort(times)
	t.Logf("%d rounds of seed %d: the median is %v and the worst %v, with the acknowledged writes%v", rounds, seed, times[rounds/2], times[rounds-1], ch.acknowledged())
}

func (u *user) kill() {
	_ = u.cmd.Process.Kill() // it may have ended by itself
	_ = u.cmd.Wait()
}

// recoverAtTheEnd is for a test that may end between a kill and a start, which alone removes the containers.
func (u *user) recoverAtTheEnd() {
	u.t.Cleanup(func() {
		if state := u.cmd.ProcessState; state != nil && !state.Success() {
			u.must(u.start())
		}
	})
}

// killStart kills a server that is clearing up after the last.
func (u *user) killStart(after time.Duration) {
	u.cmd = exec.Command(built("rouse"), u.args...)
	u.must(u.cmd.Start())
	time.Sleep(after)
	u.kill()
}

// askEveryService takes no second try.
func (ch *churn) askEveryService() {
	var services servingv1.ServiceList
	ch.u.must(ch.u.client.List(ch.u.t.Context(), &services, client.InNamespace(ch.u.namespace)))
	var asking errgroup.Group
	for _, service := range services.Items {
		asking.Go(func() error {
			_, err := ch.post(ch.u.t.Context(), service.Name, http.StatusOK, "")
			return err
		})
	}
	ch.u.must(asking.Wait())
}

// remains names what a server has only while it runs, in a way that tells each from a successor of the same name.
func (u *user) remains(id string) (found []string) {
	traces := u.traces(id)
	for _, path := range traces["process"] {
		stat, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "stat"))
		if fields := strings.Fields(string(stat)); len(fields) > 21 && fields[2] != "Z" {
			found = append(found, fmt.Sprint("process ", fields[0], " since ", fields[21]))
		}
	}
	for _, name := range traces["link"] {
		if link, err := net.InterfaceByName(name); err == nil {
			found = append(found, fmt.Sprint("link ", link.Index))
		}
	}
	found = append(found, slices.DeleteFunc(traces["cgroup"], func(path string) bool { return filepath.Base(path) == "rouse-"+id })...)
	for _, path := range u.temporaries() {
		if info, err := os.Lstat(path); err == nil {
			found = append(found, fmt.Sprint(path, " of ", info.ModTime()))
		}
	}
	// A successor of the server's own mount may get its numbers, so that one is told by what it holds.
	own := slices.IndexFunc(traces["mount"], func(line string) bool { return strings.Contains(line, " "+u.data()+"/run/memory ") })
	if own >= 0 {
		traces["mount"] = slices.Delete(traces["mount"], own, own+1)
	}
	return append(found, traces["mount"]...)
}

// temporaries lists what is in the data folder and is no part of its state.
func (u *user) temporaries() (paths []string) {
	for _, pattern := range []string{"run/instances/*", "run/memory/*", "run/runc/*", "run/backup*", "images/tmp/*", "functions/.tmp/*", "*.new", "pki/*.new", "etcd/new", "etcd/member/snap/db.tmp*"} {
		matches, _ := filepath.Glob(filepath.Join(u.data(), pattern))
		paths = append(paths, matches...)
	}
	layers, _ := filepath.Glob(filepath.Join(u.data(), "images/layers/*"))
	index, _ := os.ReadFile(filepath.Join(u.data(), "images/index.json"))
	return append(paths, slices.DeleteFunc(layers, func(path string) bool {
		return filepath.Base(path) == "empty" || strings.Contains(string(index), filepath.Base(path))
	})...)
}

// expectGone waits, as the kernel removes a link some time after its namespace.
func (u *user) expectGone(id string, left []string) {
	u.t.Helper()
	var staying []string
	defer func() {
		if u.t.Failed() {
			u.t.Logf("these stay: %q", staying)
		}
	}()
	u.until("all that the kill has left is gone", func() bool {
		staying = slices.DeleteFunc(u.remains(id), func(thing string) bool { return !slices.Contains(left, thing) })
		return len(staying) == 0
	})
	rules := u.traces(id)["rule"]
	equal(u.t, "the number of rules", len(rules), len(slices.Compact(slices.Sorted(slices.Values(rules)))))
}

func (u *user) expectCleanStop() {
	u.t.Helper()
	u.must(u.stop())
	id := u.id()
	u.until("the machine has nothing of the server", func() bool {
		traces := u.traces(id)
		traces["mount"] = slices.DeleteFunc(traces["mount"], func(line string) bool { return strings.Contains(line, " "+u.data()+" ") })
		return len(slices.Concat(slices.Collect(maps.Values(traces))...)) == 0
	})
	if left := u.temporaries(); len(left) > 0 {
		u.t.Errorf("the data folder still has %v", left)
	}
}

func TestAPowerCutLosesNothingThatWasAcknowledged(t *testing.T) {
	u, c, d := userOnDisk(t, "ext4")
	ch := newChurn(u, c)
	ch.expectStored(ch.acknowledged())
	u.recoverAtTheEnd()
	u.kill()
	id := u.id()
	u.must(u.start())
	stop := ch.start()
	u.until("writes of each kind are going on", func() bool {
		l := ch.acknowledged()
		return min(len(l["apply"]), len(l["build"]), len(l["image"])) > 2
	})
	cached := filepath.Join(u.data(), "functions/default/caches/torn")
	u.must(os.MkdirAll(cached, 0o700))
	before := len(ch.acknowledged()["image"])
	u.until("a later load has synced the disk", func() bool { return len(ch.acknowledged()["image"]) > before+1 })
	d.CutPower()
	u.kill()
	_ = stop()
	u.clearMachine(id)
	d.RestorePower()
	u.must(errors.Join(os.WriteFile(filepath.Join(u.data(), "rouse.boot"), []byte("an earlier boot\n"), 0o600), os.Truncate(filepath.Join(u.dir, "log"), 0)))
	_, err := os.Stat(cached)
	u.must(err)
	bystander := u.giveAPidOfTheLastBootTo(exec.CommandContext(t.Context(), built("app"), "deaf"))

	u.must(u.start())
	ch.askEveryService()
	ch.expectStored(ch.acknowledged())
	ch.expectDelivered(ch.acknowledged())
	u.run("rouse", "logs", "rolling")
	if _, err := os.Stat(cached); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a tool's cache is still trusted: %v", err)
	}
	u.expectCleanStop()
	u.must(bystander.Process.Signal(syscall.SIGTERM))
	equal(t, "the end of the process with a reused pid", fmt.Sprint(bystander.Wait()), "signal: terminated")
}

// clearMachine does to a killed server's containers, cgroups and rules what a reboot would.
func (u *user) clearMachine(id string) {
	u.t.Helper()
	u.until("the containers are gone", func() bool {
		traces := u.traces(id)
		for _, path := range traces["process"] {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		for _, dir := range slices.Backward(traces["cgroup"]) {
			_ = unix.Rmdir(dir)
		}
		return len(traces["process"])+len(traces["cgroup"]) == 0
	})
	rules := new(nftables.Conn)
	tables, err := rules.ListTables()
	for _, table := range tables {
		if table.Name == "rouse-"+id {
			rules.DelTable(table)
		}
	}
	u.must(errors.Join(err, rules.Flush()))
}

// giveAPidOfTheLastBootTo starts a process, and leaves a record of runc's that names it to the tick.
func (u *user) giveAPidOfTheLastBootTo(cmd *exec.Cmd) *exec.Cmd {
	u.must(cmd.Start())
	stat, err := os.ReadFile(fmt.Sprint("/proc/", cmd.Process.Pid, "/stat"))
	u.must(err)
	record, err := json.Marshal(map[string]any{
		"id": "reused", "init_process_pid": cmd.Process.Pid, "init_process_start": json.Number(strings.Fields(string(stat))[21]),
		"config": map[string]any{"cgroups": map[string]string{"path": "/rouse-absent"}, "namespaces": []map[string]string{{"type": "NEWPID"}}},
	})
	dir := filepath.Join(u.data(), "run/runc/reused")
	u.must(errors.Join(err, os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/state.json", record, 0o600)))
	return cmd
}
