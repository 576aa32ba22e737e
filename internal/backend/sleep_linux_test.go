package backend_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/pods"
	"rouse.dev/rouse/internal/testenv"
)

func withSleepMemory(mebibytes int64) func(*rig) (runner, error) {
	return func(r *rig) (runner, error) {
		r.options.SleepMemory = mebibytes << 20
		return openContainers(r)
	}
}

// freezable returns a ready instance that holds some memory, beside the little that the tool needs.
func (r *rig) freezable(mebibytes int) *instance {
	i := r.start(function(""))
	i.ask("grow", fmt.Sprint(mebibytes))
	return i
}

// sleep does what a pool does at zero.
func (i *instance) sleep() {
	if !i.launcher.Freeze(i.Instance) {
		i.Stop(context.Background())
	}
	i.launcher.KeepWarm(true)
}

func (i *instance) wakesFrom(want backend.Depth) {
	i.rig.Helper()
	i.state.Store(&backend.State{})
	i.Instance = i.launcher.Start(false, func(state backend.State) { i.state.Store(&state) })
	i.launcher.KeepWarm(false)
	i.rig.equal("the depth", string(i.until(backend.Ready).From), string(want))
}

// untilKept waits until the given instances have ended, and there are so many sandboxes.
func (r *rig) untilKept(sandboxes int, ended ...*instance) {
	r.Helper()
	testenv.Eventually(r, func() error {
		held := slices.ContainsFunc(ended, func(i *instance) bool { return i.launcher.Holds() })
		if found, err := os.ReadDir(r.options.RunDir + "/instances"); held || len(found) != sandboxes {
			return fmt.Errorf("there are %d sandboxes (error %w), and an instance is still held: %v", len(found), err, held)
		}
		return nil
	})
}

func TestTheLongestAsleepGoesDeeperFirst(t *testing.T) {
	r := newRig(t, withSleepMemory(300))
	oldest, older, newest := r.freezable(100), r.freezable(100), r.freezable(100)
	for _, i := range []*instance{oldest, older, newest} {
		i.sleep()
	}
	r.untilKept(3, oldest)
	newest.wakesFrom(backend.Frozen)
	older.wakesFrom(backend.Frozen)
	oldest.wakesFrom(backend.Prepared)
}

func TestAnInstanceLargerThanTheBudgetDrivesOutNoOther(t *testing.T) {
	r := newRig(t, withSleepMemory(100))
	small, large := r.freezable(0), r.freezable(100)
	small.sleep()
	large.sleep()
	r.untilKept(2, large)
	small.wakesFrom(backend.Frozen)
	large.wakesFrom(backend.Prepared)
}

func TestWhatTheBudgetLeavesOutIsCold(t *testing.T) {
	r := newRig(t, withSleepMemory(4))
	first, second := r.start(function("")), r.start(function(""))
	first.sleep()
	second.sleep()
	r.untilKept(1)
	first.wakesFrom(backend.Cold)
}

func TestAWakeMayOvertakeAFreeze(t *testing.T) {
	r := newRig(t, openContainers)
	i := r.freezable(0)
	i.ask("write", "/tmp/mark")
	for range 200 {
		i.sleep()
		i.wakesFrom(backend.Frozen)
		r.equal("the same instance's file", i.ask("read", "/tmp/mark"), "new")
	}
}

func TestAFrozenProgramIsThawedForItsSignal(t *testing.T) {
	r := newRig(t, openContainers)
	revision := function("volumeMounts: [{name: kept, mountPath: /kept}]")
	revision.Spec.Volumes = append(revision.Spec.Volumes, corev1.Volume{Name: "kept", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "kept"}}})
	i := r.start(revision)
	i.ask("farewell", "/kept/last")
	i.sleep()
	testenv.Eventually(r, func() error {
		if list, _ := r.Pods().List(pods.Selection{}); len(list) > 0 {
			return fmt.Errorf("%s is still shown", list[0].Name)
		}
		return nil
	})
	i.launcher.KeepWarm(false)
	r.untilKept(0, i)
	_, err := os.Stat(r.options.ClaimsDir + "/shop/kept/last")
	r.must(err)
}
