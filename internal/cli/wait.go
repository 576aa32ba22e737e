package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// recoveryGrace is how long a failed object gets to recover, since its status does not show that
// the server is trying again. With what it lacked just supplied, a busy cluster may need startGrace for a Pod.
const recoveryGrace, startGrace = 10 * time.Second, 45 * time.Second

// remindAfter is when a user who still waits is told that it is safe to leave.
const remindAfter = 15 * time.Second

// routineReasons come and go in every change, and tell a user nothing.
var routineReasons = []string{"OutOfDate", "TrafficNotMigrated", "RevisionMissing", functions.ReasonBuilding}

// waitFlags say whether, and for how long, a command waits for its change to take effect.
type waitFlags struct {
	enabled  bool
	timeout  time.Duration
	lenient  bool // whether a failure may be about to clear, and so gets recoveryGrace
	supplied bool // whether the command has changed something that the object may need
}

// usualWait is the default, and the only choice of Kubeless's commands, which have no flags for it.
var usualWait = waitFlags{enabled: true, timeout: 10 * time.Minute}

func (w *waitFlags) register(cmd *cobra.Command, until string) {
	cmd.Flags().BoolVar(&w.enabled, "wait", usualWait.enabled, "wait until "+until)
	cmd.Flags().DurationVar(&w.timeout, "timeout", usualWait.timeout, "how long to wait; 0 means no limit")
}

func (w waitFlags) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if w.timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, w.timeout)
}

// goal is a condition that an object of type T is to meet.
type goal[T object] struct {
	noun, name string
	condition  servingv1.ConditionType
	status     func(T) *servingv1.Status
	// Commands that tell more, for a wait that runs out and for a failure.
	inspect  string
	diagnose func(T) string
}

// awaitGoal returns the object once the condition is True for its current spec, and fails when it is False.
func awaitGoal[T object](ctx context.Context, c *client, w waitFlags, follow follower[T], g goal[T]) (T, error) {
	bounded, cancel := w.bound(ctx)
	defer cancel()
	grace := recoveryGrace
	if w.supplied {
		grace = startGrace
	}
	graceEnds := time.Now().Add(grace)
	giveUp := time.AfterFunc(grace, cancel)
	giveUp.Stop() // it runs only while the object is failed
	defer giveUp.Stop()

	reminder := time.AfterFunc(remindAfter, func() { c.say("%s: still waiting; Ctrl-C ends the wait and undoes nothing", g.name) })
	defer reminder.Stop()

	var last, none T
	var progress string
	var failure error
	err := follow(bounded, g.name, func(seen T, exists bool) (bool, error) {
		giveUp.Stop()
		last, failure = seen, nil
		if !exists || seen.GetDeletionTimestamp() != nil {
			return false, fmt.Errorf("%s %s was deleted meanwhile; create it again once it is gone", g.noun, g.name)
		}
		if g.status(seen).ObservedGeneration != seen.GetGeneration() {
			return false, nil
		}
		state := g.status(seen).Condition(g.condition)
		why := cmp.Or(state.Message, state.Reason)
		switch state.Status {
		case corev1.ConditionTrue:
			return true, nil
		case corev1.ConditionFalse:
			failure = fmt.Errorf("%s %s failed: %s\nFor more, run %s", g.noun, g.name, why, g.diagnose(seen))
			if !w.lenient || time.Now().After(graceEnds) {
				return false, failure
			}
			giveUp.Reset(time.Until(graceEnds))
			why = "waiting briefly for it to recover from: " + why
		}
		if why != "" && why != "Deploying" && why != progress { // the bare reason tells nothing
			if progress = why; state.Status == corev1.ConditionFalse || !slices.Contains(routineReasons, state.Reason) {
				c.say("%s: %s", g.name, why)
			}
		}
		return false, nil
	})
	switch {
	case err == nil:
		return last, nil
	case bounded.Err() == nil || errors.Is(ctx.Err(), context.Canceled):
		return none, err
	case failure != nil:
		return none, failure
	}
	return none, fmt.Errorf("%s %s is not ready after %v (%s); the change stands, so check on it with %s, or raise --timeout",
		g.noun, g.name, w.timeout, cmp.Or(progress, "the server has reported no progress"), g.inspect)
}
