package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// mostRemembered bounds the build output that is kept, so that the status does not repeat it.
const mostRemembered = 4 << 20

// eachBuildLine follows the output of a function's last build until that ends.
func (c *client) eachBuildLine(ctx context.Context, namespace, name string, take func(line string)) error {
	stream, err := c.api.Get().AbsPath(ownRoutes).Namespace(namespace).Resource("builds").Name(name).SubResource("log").Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	for lines := bufio.NewReaderSize(stream, 64<<10); ; {
		line, _, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("the build's output broke off: %w", err)
		}
		take(string(line))
	}
}

func (c *client) printBuild(ctx context.Context, name string) error {
	if _, err := c.function(ctx, name); err != nil {
		return err
	}
	printed := false
	err := c.eachBuildLine(ctx, c.namespace, name, func(line string) {
		printed = true
		fmt.Fprintln(c.stdout, line)
	})
	if !printed && (err == nil || apierrors.IsNotFound(err)) {
		c.say("There is no build output to show for %s.", name)
		return nil
	}
	return err
}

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

func buildFailed(fn *functions.Function) bool {
	return fn.IsFailed() && fn.Status.Condition(functions.ConditionBuilt).Status == corev1.ConditionFalse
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

func toolchainOf(fn *functions.Function) string {
	build := fn.Status.Build
	if build == nil {
		return ""
	}
	// The version in a name such as python2.7 is not the one that runs.
	language := strings.TrimRight(fn.Spec.Runtime, "0123456789.") + prefixed(" ", build.Version)
	if build.Toolchain == functions.ToolchainHost {
		return language + " from the host's toolchain"
	}
	return language + " from the image " + build.Image
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
