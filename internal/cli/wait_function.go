package cli

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// mostRemembered bounds the build output that is kept, so that the status does not repeat it.
const mostRemembered = 4 << 20

func (c *client) functionGoal(namespace, name string) goal[*functions.Function] {
	describe := c.suggest(namespace, "describe", name)
	return goal[*functions.Function]{
		noun: "function", name: name, condition: servingv1.ConditionReady,
		status:  func(fn *functions.Function) *servingv1.Status { return &fn.Status.Status },
		inspect: describe,
		diagnose: func(fn *functions.Function) string {
			if buildFailed(fn) {
				return describe + " or " + c.suggest(namespace, "logs", name, "--build")
			}
			return describe + " or " + c.suggest(namespace, "logs", name)
		},
	}
}

// awaitFunction waits for a function to be Ready, and shows its build, with prefix before each line.
// The build of one that is unchanged and ready is not shown again.
func (c *client) awaitFunction(ctx context.Context, w waitFlags, namespace, name, prefix string, unchanged bool) (*functions.Function, error) {
	var shown strings.Builder
	var streamed int64
	last := &functions.Function{}
	follow := func(ctx context.Context, name string, done func(*functions.Function, bool) (bool, error)) error {
		return following(c.functions(namespace))(ctx, name, func(fn *functions.Function, exists bool) (bool, error) {
			if !exists {
				return done(fn, false)
			}
			isOld := unchanged && fn.IsReady()
			if last = fn; fn.Status.OutputGeneration == fn.Generation && streamed != fn.Generation && !isOld {
				streamed = fn.Generation
				// The status has the outcome, so output that cannot be had is no failure.
				_ = c.eachBuildLine(ctx, namespace, name, func(line string) {
					if c.say("%s%s", prefix, line); shown.Len() < mostRemembered {
						shown.WriteString(line + "\n")
					}
				})
			}
			if ready := fn.Status.Condition(servingv1.ConditionReady); buildFailed(fn) {
				ready.Message = unseen(ready.Message, shown.String())
				fn.Status.Set(ready)
			}
			return done(fn, true)
		})
	}
	fn, err := awaitGoal(ctx, c, w, follow, c.functionGoal(namespace, name))
	if last.Status.ObservedGeneration == last.Generation {
		for _, warning := range last.Status.Warnings {
			if !strings.Contains(shown.String(), warning) {
				c.warn(warning)
			}
		}
	}
	if err != nil {
		c.noteWhatServes(ctx, namespace, name, buildFailed(last))
		return nil, err
	}
	c.say("%s: revision %s is ready%s", name, fn.Status.LatestReadyRevisionName, prefixed(", on ", toolchainOf(fn)))
	if svc, err := c.services(namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
		c.noteIfPinned(svc, fn.Status.LatestReadyRevisionName)
	}
	return fn, nil
}

// unseen leaves out of a message the lines that the output has shown.
func unseen(message, output string) string {
	all := strings.Split(message, "\n")
	rest := slices.DeleteFunc(slices.Clone(all), func(line string) bool { return strings.Contains(output, strings.Trim(line, " \t\r.…")) })
	switch {
	case output == "" || len(rest) == len(all):
		return message
	case len(rest) == 0:
		return "the build's output is above"
	}
	rest[0] = strings.TrimSuffix(rest[0], ":")
	return strings.Join(rest, "\n")
}

// awaitCallable waits for the function's last change to succeed or fail. After a failure, an earlier revision takes the call.
func (c *client) awaitCallable(ctx context.Context, name string) error {
	fn, err := c.function(ctx, name)
	if err != nil || fn.IsReady() {
		return err
	}
	follow := func(ctx context.Context, name string, done func(*functions.Function, bool) (bool, error)) error {
		return following(c.functions(c.namespace))(ctx, name, func(seen *functions.Function, exists bool) (bool, error) {
			if exists && seen.IsFailed() && seen.Status.LatestReadyRevisionName != "" {
				c.warn("an earlier revision answers, as the last change failed: " + seen.Status.Condition(servingv1.ConditionReady).Message)
				return true, nil
			}
			return done(seen, exists)
		})
	}
	_, err = awaitGoal(ctx, c, usualWait, follow, c.functionGoal(c.namespace, name))
	return err
}

// awaitAddress returns a function once a trigger can call it, even if its last change has failed.
func (c *client) awaitAddress(ctx context.Context, w waitFlags, fn *functions.Function) (*functions.Function, error) {
	if fn.Status.URL != "" {
		return fn, nil
	}
	c.say("Waiting for function %s to have an address", fn.Name)
	follow := func(ctx context.Context, name string, done func(*functions.Function, bool) (bool, error)) error {
		return following(c.functions(fn.Namespace))(ctx, name, func(seen *functions.Function, exists bool) (bool, error) {
			ok, err := done(seen, exists)
			if exists && seen.Status.URL != "" {
				return true, nil
			}
			return ok, err
		})
	}
	return awaitGoal(ctx, c, w, follow, c.functionGoal(fn.Namespace, fn.Name))
}
