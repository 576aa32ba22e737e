// Package broker is Knative's Trigger: it reads a Broker's queue, filters, and stores replies.
package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/event"
	"rouse.dev/rouse/internal/trigger"
)

// Kind is that of eventing.knative.dev.
var Kind = trigger.Kind{Object: &eventingv1.Trigger{}, Check: check, Plan: plan}

var attributeName = regexp.MustCompile(`^[a-z0-9]+$`)

func check(obj trigger.Object) ([]string, error) {
	spec := obj.(*eventingv1.Trigger).Spec
	warnings, subscriberErr := trigger.CheckDestination("spec.subscriber", spec.Subscriber)
	more, deliveryErr := trigger.CheckDelivery(spec.Delivery)
	err := errors.Join(trigger.CheckName("spec.broker", spec.Broker), subscriberErr, deliveryErr)
	if len(spec.Filters) > 0 {
		err = errors.Join(err, errors.New("spec.filters is not supported: use spec.filter.attributes"))
	}
	for _, name := range slices.Sorted(maps.Keys(attributes(&spec))) {
		if !attributeName.MatchString(name) {
			return nil, errors.Join(err, fmt.Errorf("spec.filter.attributes has %.40q, but an attribute's name has lower-case letters and digits only", name))
		}
	}
	return append(warnings, more...), err
}

func attributes(spec *eventingv1.TriggerSpec) map[string]string {
	if spec.Filter == nil {
		return nil
	}
	return spec.Filter.Attributes
}

func plan(obj trigger.Object, env trigger.Env) ([]delivery.Feed, error) {
	t := obj.(*eventingv1.Trigger)
	t.Status.SubscriberURI = ""
	broker, err := env.Broker(t.Spec.Broker)
	if err != nil {
		return nil, err
	}
	target, exists, err := env.Resolve("spec.subscriber", t.Spec.Subscriber)
	if err != nil {
		return nil, err
	}
	if exists {
		t.Status.SubscriberURI = target.URL
	}
	options := t.Spec.Delivery
	if options == nil || *options == (eventingv1.DeliverySpec{}) {
		options = broker.Spec.Delivery
	}
	policy, err := env.Policy(options, delivery.DefaultPolicy.Concurrency)
	return []delivery.Feed{{Source: Source{Broker: string(broker.UID), Trigger: string(t.UID), Filter: attributes(&t.Spec)}, Target: target, Policy: policy}}, err
}

// A Source is one Trigger's reader. Broker and Trigger are UIDs.
type Source struct {
	Broker, Trigger string
	Filter          map[string]string
}

// Run keeps no order, as Knative promises none.
func (s Source) Run(ctx context.Context, sink *delivery.Sink) error {
	return sink.Store().Broker(s.Broker).Read(ctx, s.Trigger, sink, sink.Concurrency(), func(ctx context.Context, e *event.Event) error {
		if !e.Matches(s.Filter) {
			return nil
		}
		e.Header.Set("Prefer", "reply")
		e.AsKubeless("triggers." + eventingv1.GroupName)
		return sink.Deliver(ctx, e)
	})
}

// Heard gives a reply to the Broker. An answer that does not claim to be a CloudEvent is no reply.
func (s Source) Heard(ctx context.Context, store *backlog.Store, e *event.Event, outcome delivery.Outcome) error {
	if outcome.Err != nil || outcome.Status != http.StatusOK {
		return nil
	}
	reply, err := event.FromCloudEvent(outcome.Header, outcome.Body, e.Header.Get(event.HopsHeader))
	switch {
	case errors.Is(err, event.ErrNoCloudEvent):
		return nil
	case outcome.Cut:
		err = fmt.Errorf("it has more than %d MiB", event.MaxSize>>20)
	case err == nil:
		err = store.Broker(s.Broker).PutReply(ctx, reply)
	}
	if err != nil {
		return fmt.Errorf("cannot take the reply: %w", err)
	}
	return nil
}
