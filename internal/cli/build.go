package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

// eachBuildLine follows the output of a function's last build until that ends.
func (c *client) eachBuildLine(ctx context.Context, namespace, name string, take func(line string)) error {
	stream, err := c.ownRoute(http.MethodGet, namespace, "builds").Name(name).SubResource("log").Stream(ctx)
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

func buildFailed(fn *functions.Function) bool {
	return fn.IsFailed() && fn.Status.Condition(functions.ConditionBuilt).Status == corev1.ConditionFalse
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
