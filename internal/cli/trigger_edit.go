package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

func (k *triggerKind) newObject(namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: fields{"spec": fields{}}}
	obj.SetGroupVersionKind(k.GroupVersionKind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	obj.SetLabels(map[string]string{functions.CreatedByLabel: functions.CreatedBy})
	return obj
}

func specText(obj *unstructured.Unstructured, field string) string {
	text, _, _ := unstructured.NestedString(obj.Object, "spec", field)
	return text
}

func (k *triggerKind) newCreate() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create NAME",
		Short:   "Create a " + k.word + " trigger, and say whether it is ready",
		Example: k.exampleOf("create orders " + k.example),
		Args:    needArgs(1, 1),
	}
	f := k.flagsOf(cmd, true)
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		if err := f.checkRequired(); err != nil {
			return err
		}
		obj := k.newObject(c.namespace, args[0])
		if err := f.edit(c, obj); err != nil {
			return err
		}
		if name := specText(obj, "function-name"); name != "" && !f.dryRun {
			if _, err := c.function(ctx, name); err != nil {
				return err
			}
		}
		if k.complete != nil {
			if err := k.complete(ctx, c, obj); err != nil {
				return err
			}
		}
		if f.dryRun {
			return f.format.print(c.stdout, obj.Object)
		}
		c.announce("Creating "+k.singular()+"/"+obj.GetName(), c.namespace)
		if err := c.createTrigger(ctx, k, obj, nil); err != nil {
			return err
		}
		return c.reportTrigger(ctx, k, obj.GetName())
	})
}

func (c *client) createTrigger(ctx context.Context, k *triggerKind, obj *unstructured.Unstructured, dryRun []string) error {
	_, err := c.triggerAPI(k, c.namespace).Create(ctx, obj, metav1.CreateOptions{DryRun: dryRun, FieldManager: fieldManager})
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("%s/%s already exists; change it with %s", k.singular(), obj.GetName(), c.suggest(c.namespace, "trigger", k.word, "update", obj.GetName()))
	}
	return explainCreate(err, c.namespace)
}

func (k *triggerKind) newUpdate() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "update NAME",
		Short:   "Change a " + k.word + " trigger, and say whether it is ready",
		Long:    "Change a " + k.word + " trigger, and say whether it is ready. Whatever the flags do not mention stays as it is.",
		Example: k.exampleOf("update orders " + k.change),
		Args:    needArgs(1, 1),
	}
	f := k.flagsOf(cmd, false)
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		name := args[0]
		if !f.dryRun {
			c.announce("Updating "+k.singular()+"/"+name, c.namespace)
		}
		err := retryRaces(func() error {
			obj, err := c.trigger(ctx, k, name)
			if err != nil {
				return err
			}
			before := specText(obj, "function-name")
			if err := f.edit(c, obj); err != nil {
				return err
			}
			if f.dryRun {
				dropServerFieldsAndStatus(obj.Object)
				unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
				return f.format.print(c.stdout, obj.Object)
			}
			if after := specText(obj, "function-name"); after != before {
				if _, err := c.function(ctx, after); err != nil {
					return err
				}
			}
			_, err = c.triggerAPI(k, c.namespace).Update(ctx, obj, metav1.UpdateOptions{FieldManager: fieldManager})
			return err
		})
		if err != nil || f.dryRun {
			return err
		}
		return c.reportTrigger(ctx, k, name)
	})
}
