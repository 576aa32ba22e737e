package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

func newFunctionDeploy() *cobra.Command {
	var f functionFlags
	var schedule string
	cmd := &cobra.Command{
		Use:     "deploy NAME",
		Short:   "Create a function, without waiting for it",
		Example: "  rouse function deploy hello --runtime python --handler hello.handler --from-file hello.py",
		Args:    needArgs(1, 1),
	}
	f.register(cmd)
	cmd.Flags().StringVar(&schedule, "schedule", "", "also create a cron trigger of the function's name, with these cron `fields`")
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		name := args[0]
		switch {
		case f.runtime == "" && f.image == "":
			return errors.New("say what runs the function: --runtime, or --runtime-image")
		case f.file == "" && f.image == "":
			return errors.New("say where the source is, with --from-file")
		case f.handler == "" && f.image == "" && cmd.Root().Name() == kubelessName:
			return errors.New("a runtime needs --handler MODULE.FUNCTION; `rouse deploy` takes a whole program")
		}
		fn := &functions.Function{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: name, Labels: kubelessLabels(name)}}
		if f.handler != "" {
			fn.Spec.Timeout = "180"
		}
		if f.image != "" && f.pullPolicy == "" {
			f.pullPolicy = string(corev1.PullAlways)
		}
		if !f.dryRun {
			if stored, err := c.findFunction(ctx, name); err != nil {
				return err
			} else if stored != nil {
				return fmt.Errorf("function %s already exists; change it with %s", name, c.suggest(c.namespace, "function", "update", name))
			}
			c.announce("Deploying function "+name, c.namespace)
		}
		if err := f.edit(ctx, c, fn); err != nil {
			return err
		}
		if f.dryRun {
			if err := f.print(c, fn); err != nil || schedule == "" {
				return err
			}
			if f.format == "yaml" {
				fmt.Fprintln(c.stdout, "---")
			}
			return f.format.print(c.stdout, scheduleOf(fn, schedule).Object)
		}
		// A schedule that is refused must leave no function behind.
		if schedule != "" {
			if err := c.createTrigger(ctx, cronTriggers, scheduleOf(fn, schedule), []string{metav1.DryRunAll}); err != nil {
				return fmt.Errorf("--schedule: %w", err)
			}
		}
		_, err := c.createFunction(ctx, fn)
		if err == nil && schedule != "" {
			if err := c.createTrigger(ctx, cronTriggers, scheduleOf(fn, schedule), nil); err != nil {
				return fmt.Errorf("function %s is created, but not its schedule: %w", name, err)
			}
			c.say("Created %s/%s", cronTriggers.singular(), name)
		}
		return c.submitted(name, err)
	})
}

func newFunctionUpdate() *cobra.Command {
	var f functionFlags
	cmd := &cobra.Command{
		Use:     "update NAME",
		Short:   "Change a function, without waiting for it",
		Long:    "Change a function, without waiting for it. Whatever the flags do not mention stays as it is.",
		Example: "  rouse function update hello --from-file hello.py",
		Args:    needArgs(1, 1),
	}
	f.register(cmd)
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		if !f.dryRun {
			c.announce("Updating function "+args[0], c.namespace)
		}
		return retryRaces(func() error {
			stored, err := c.function(ctx, args[0])
			if err != nil {
				return err
			}
			fn := stored.DeepCopy()
			if err := f.edit(ctx, c, fn); err != nil {
				return err
			}
			if f.dryRun {
				return f.print(c, fn)
			}
			if _, err = c.updateFunction(ctx, stored, fn); err == nil {
				c.noteIfFunctionPinned(ctx, fn.Name)
			}
			return c.submitted(fn.Name, err)
		})
	})
}

func (c *client) submitted(name string, err error) error {
	if err == nil {
		c.say("Function %s submitted for deployment; %s shows when it is ready", name, c.suggest(c.namespace, "function", "list", name))
	}
	return err
}

func (f *functionFlags) print(c *client, fn *functions.Function) error {
	manifest := functions.Function{Spec: fn.Spec}
	manifest.SetGroupVersionKind(functionKind)
	manifest.ObjectMeta = metav1.ObjectMeta{Namespace: fn.Namespace, Name: fn.Name, Labels: fn.Labels, Annotations: fn.Annotations}
	return f.format.print(c.stdout, manifest)
}
