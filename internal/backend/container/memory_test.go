//go:build linux

package container

import "testing"

func TestLargeMountedFilesShareABudgetAndSmallOnesNeedNone(t *testing.T) {
	var b filesBudget
	first, second := &sandbox{}, &sandbox{}
	for i, step := range []struct {
		who   *sandbox
		bytes int64
		fits  bool
	}{{first, 101, false}, {first, 100, true}, {second, 1, false}, {second, 0, true}, {first, 60, true}, {second, 41, false}, {second, 40, true}, {first, 0, true}, {second, 100, true}} {
		if err := b.hold(step.who, step.bytes, 100); (err == nil) != step.fits {
			t.Errorf("step %d: %v", i, err)
		}
	}
}
