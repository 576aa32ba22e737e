package pool

import (
	"testing"

	"rouse.dev/rouse/internal/backend"
)

// An heir is a launcher that finds one instance left, in a given state.
type heir struct {
	*rig
	state backend.State
}

type adopted struct {
	backend.Instance
	state backend.State
}

func (heir) Left() int { return 1 }

func (h heir) Start(doubt bool, report func(backend.State)) backend.Instance {
	return adopted{h.rig.Start(doubt, report), h.state}
}

func (a adopted) Found() backend.State { return a.state }

func TestANewLeaderTellsOfTheFailureThatItFinds(t *testing.T) {
	for _, proven := range []bool{false, true} {
		withPool(t, asleep(0, 0), func(r *rig) {
			config := asleep(0, 0)
			config.Proven = proven
			left := heir{&rig{T: r.T}, backend.State{Phase: backend.Failed, Reason: "ExitCode1"}}
			status := r.set.Add(Key{"default", "left"}, left, config, func() {}).Status()
			if status.Failure == nil || *status.Failure != left.state || left.instance(0).doubt == proven {
				t.Errorf("proven %v: the status is %+v, and doubt is %v", proven, status, left.instance(0).doubt)
			}
		})
	}
}
