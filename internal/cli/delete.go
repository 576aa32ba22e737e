package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
)

func newDelete() *cobra.Command {
	var input manifestFlags
	var f deleteFlags
	cmd := &cobra.Command{
		Use:   "delete (NAME... | KIND/NAME... | -f FILE... | -k DIR)",
		Short: "Delete services, functions, triggers and brokers, or the objects in manifests",
		Example: `  rouse delete shop cart
  rouse delete cronjobtrigger/nightly
  rouse delete -f service.yaml`,
	}
	input.register(cmd)
	f.register(cmd)
	return withClient(cmd, func(ctx context.Context, c *client, names []string) error {
		var doomed []manifest
		var err error
		switch {
		case input.given() == (len(names) > 0):
			return errors.New("say what to delete in one way: the names of services, or manifests with -f or -k")
		case input.given():
			if doomed, err = input.read(ctx, c.stdin); err == nil {
				doomed, err = c.manifests(ctx, doomed)
			}
			slices.Reverse(doomed) // a namespace goes after its contents
		default:
			doomed, err = c.objectsCalled(ctx, names)
		}
		if err != nil {
			return err
		}
		return c.deleteAll(ctx, doomed, f)
	})
}

type deleteFlags struct {
	waiting       waitFlags
	ignoreMissing bool
}

func (f *deleteFlags) register(cmd *cobra.Command) {
	f.waiting.register(cmd, "the objects are gone")
	cmd.Flags().BoolVar(&f.ignoreMissing, "ignore-not-found", false, "pass over objects that do not exist")
}

// deleteByName makes cmd delete the objects of one kind that its arguments name.
func deleteByName(cmd *cobra.Command, kind schema.GroupVersionKind, resource string, tidy func(name string) string) *cobra.Command {
	var f deleteFlags
	f.register(cmd)
	cmd.Args = needArgs(1, math.MaxInt)
	return withClient(cmd, func(ctx context.Context, c *client, names []string) error {
		for i := range names {
			names[i] = tidy(names[i])
		}
		return c.deleteAll(ctx, c.named(kind, resource, names...), f)
	})
}

func (c *client) deleteAll(ctx context.Context, doomed []manifest, f deleteFlags) error {
	c.announce("Deleting "+counted(len(doomed), "object"), namespacesOf(doomed)...)
	var deleted, secrets []manifest
	var errs []error
	for _, m := range doomed {
		switch err := deleteObject(ctx, m); {
		case err == nil:
			deleted = append(deleted, m)
			fmt.Fprintln(c.stdout, m, "deleted")
			if m.GroupVersionKind() == secretKind {
				secrets = append(secrets, m)
			}
		case !apierrors.IsNotFound(err):
			errs = append(errs, fmt.Errorf("%s: %w", m, err))
		case !f.ignoreMissing:
			errs = append(errs, fmt.Errorf("there is no %s; check the name and the namespace, or add --ignore-not-found", m))
		}
	}
	if f.waiting.enabled {
		errs = append(errs, awaitGone(ctx, f.waiting, deleted))
	}
	for _, secret := range secrets {
		c.warnOfUsers(ctx, secret.GetNamespace(), secret.GetName())
	}
	return errors.Join(errs...)
}

// objectsCalled prefers a Function to its Service, which it would make again. Triggers come first, since some go with their Function.
func (c *client) objectsCalled(ctx context.Context, names []string) ([]manifest, error) {
	var triggers, others []manifest
	for _, name := range names {
		if strings.Contains(name, "/") {
			k, name, err := cutKind(name)
			if err != nil {
				return nil, err
			}
			triggers = append(triggers, c.named(k.GroupVersionKind, k.resource(), name)...)
		} else if fn, _ := c.findFunction(ctx, name); fn != nil {
			others = append(others, c.named(functionKind, "functions", name)...)
		} else {
			others = append(others, c.named(serviceKind, "services", name)...)
		}
	}
	return append(triggers, others...), nil
}

// named returns manifests that say no more than which objects of the namespace are meant.
func (c *client) named(kind schema.GroupVersionKind, resource string, names ...string) []manifest {
	var found []manifest
	for _, name := range names {
		m := manifest{Unstructured: &unstructured.Unstructured{}, resource: c.objects.Resource(kind.GroupVersion().WithResource(resource))}
		m.SetGroupVersionKind(kind)
		m.SetNamespace(c.namespace)
		m.SetName(name)
		found = append(found, m)
	}
	return found
}

// deleteObject makes a Service or a Function outlast its Route and Revisions. Once it is gone, its URL has
// stopped answering, and a new Service of that name meets none of them.
func deleteObject(ctx context.Context, m manifest) error {
	if m.isAutoscaler() {
		return deleteAutoscaler(ctx, m)
	}
	policy := metav1.DeletePropagationBackground
	if m.GroupVersionKind() == serviceKind || m.GroupVersionKind() == functionKind {
		policy = metav1.DeletePropagationForeground
	}
	return m.api().Delete(ctx, m.GetName(), metav1.DeleteOptions{PropagationPolicy: &policy})
}

func awaitGone(ctx context.Context, w waitFlags, deleted []manifest) error {
	ctx, cancel := w.bound(ctx)
	defer cancel()
	for _, m := range slices.DeleteFunc(deleted, manifest.isAutoscaler) {
		var finalizers []string
		err := wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			live, err := m.api().Get(ctx, m.GetName(), metav1.GetOptions{})
			if apierrors.IsNotFound(err) {
				return true, nil
			} else if err != nil {
				return false, err
			}
			finalizers = live.GetFinalizers()
			return live.GetDeletionTimestamp() == nil, nil // then it is a new object of the same name
		})
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return fmt.Errorf("%s is still there after %v, with the finalizers %v; the deletion goes on, so check later, or raise --timeout", m, w.timeout, finalizers)
		} else if err != nil {
			return err
		}
	}
	return nil
}
