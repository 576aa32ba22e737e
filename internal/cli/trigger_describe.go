package cli

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/activity"
)

// describeTrigger takes KIND/NAME, of a trigger or a Broker.
func (c *client) describeTrigger(ctx context.Context, argument string, format outputFormat) error {
	k, name, err := cutKind(argument)
	if err != nil {
		return err
	}
	obj, err := c.trigger(ctx, k, name)
	if err != nil {
		return err
	} else if obj.SetManagedFields(nil); format != "" {
		return format.print(c.stdout, obj.Object)
	}
	t, err := viewOf(obj)
	if err != nil {
		return err
	}
	summary := [][]string{{"Name:", t.String()}, {"Namespace:", t.Namespace}, {"Age:", age(t.CreationTimestamp.Time)}}
	var triggers []*triggerView
	switch k {
	case brokers:
		address, _, _ := unstructured.NestedString(obj.Object, "status", "address", "url")
		summary = append(summary, []string{"URL:", t.Status.URL}, []string{"Internal URL:", address})
		triggers, err = c.triggersThat(ctx, c.namespace, func(t *triggerView) bool {
			return t.Spec.Broker == name || t.sendsTo(name, eventingv1.GroupName)
		})
	case httpTriggers:
		summary = append(summary, []string{"Source:", t.source()}, []string{"Target:", t.Spec.target()})
	default:
		summary = append(summary, []string{"Source:", t.source()}, []string{"Target:", t.Spec.target()},
			[]string{"Delivered:", c.delivered(ctx, t)}, []string{"Lag:", fmt.Sprint(t.Status.Lag)}, []string{"Last error:", t.lastError()})
	}
	if err != nil {
		return err
	}
	if t.Status.ObservedGeneration != t.Generation {
		c.say(staleStatusNote)
	}
	return printSections(c.stdout, summary, conditionRows(&t.Status.Status, false), triggerRows(triggers))
}

// delivered is empty if the server does not say.
func (c *client) delivered(ctx context.Context, t *triggerView) string {
	var all []activity.Deliveries
	_ = getJSON(ctx, c.ownRoute(http.MethodGet, c.namespace, "deliveries"), &all)
	switch i := slices.IndexFunc(all, func(d activity.Deliveries) bool { return d.Trigger == t.String() }); {
	case i < 0:
		return ""
	case all[i].Delivered == 0:
		return "none since the server started"
	default:
		return fmt.Sprintf("%d since the server started, the last %s ago", all[i].Delivered, age(all[i].Last))
	}
}

func (c *client) triggersThat(ctx context.Context, namespace string, match func(*triggerView) bool) ([]*triggerView, error) {
	list, err := c.allTriggers(ctx, namespace)
	if err != nil {
		return nil, err
	}
	views, err := viewsOf(list)
	return slices.DeleteFunc(views, func(t *triggerView) bool { return !match(t) }), err
}

// triggersOf returns those of its namespace that call a service. Fn is nil unless that is a function's.
func (c *client) triggersOf(ctx context.Context, svc *servingv1.Service, fn *functions.Function) ([]*triggerView, error) {
	return c.triggersThat(ctx, svc.Namespace, func(t *triggerView) bool {
		return t.sendsTo(svc.Name, servingv1.GroupName, "") || fn != nil && (t.sendsTo(fn.Name, functions.GroupName) || t.Spec.FunctionName == fn.Name || t.selects(fn))
	})
}

// sendsTo tells whether the trigger refers to an object of its own namespace, and of one of the groups.
func (t *triggerView) sendsTo(name string, groups ...string) bool {
	to := t.Spec.destination()
	return to != nil && to.Ref != nil && to.Ref.Name == name && (to.Ref.Namespace == "" || to.Ref.Namespace == t.Namespace) &&
		slices.Contains(groups, schema.FromAPIVersionAndKind(to.Ref.APIVersion, to.Ref.Kind).Group)
}

// selects counts Kubeless's two labels as present on every function, as the controller does.
func (t *triggerView) selects(fn *functions.Function) bool {
	selector, err := metav1.LabelSelectorAsSelector(&t.Spec.Selector)
	implied := kubelessLabels(fn.Name)
	return err == nil && t.Spec.Topic != "" && (selector.Matches(labels.Merge(implied, fn.Labels)) || selector.Matches(labels.Merge(fn.Labels, implied)))
}
