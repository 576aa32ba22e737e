// Package nats is the NATSTrigger: it reads a subject from the JetStream streams that hold it, and
// otherwise stores what a plain subscription receives.
package nats

import (
	"errors"
	"maps"
	"regexp"
	"slices"

	functionsv1 "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/trigger"
)

// Kind is NATSTrigger.
var Kind = trigger.Kind{Object: &functionsv1.NATSTrigger{}, Check: check, Plan: plan}

var partialWildcard = regexp.MustCompile(`[^.][*>]|[*>][^.]`)

func check(obj trigger.Object) ([]string, error) {
	spec := obj.(*functionsv1.NATSTrigger).Spec
	warnings, deliveryErr := trigger.CheckDelivery(spec.Delivery)
	more, selectorErr := trigger.CheckSelector(spec.FunctionSelector)
	if warnings = append(warnings, more...); partialWildcard.MatchString(spec.Topic) {
		warnings = append(warnings, "spec.topic has a * or > that stands for itself: a wildcard is a whole token, as in orders.*")
	}
	errs := []error{checkSubject(spec.Topic), selectorErr, deliveryErr}
	if spec.URL != "" {
		urls, err := parseURLs("spec.url", spec.URL)
		if errs = append(errs, err); slices.ContainsFunc(urls, hasUser) {
			errs = append(errs, errors.New("spec.url has credentials: move them to a Secret, and name that in spec.secret"))
		}
	}
	if spec.Secret != "" {
		errs = append(errs, trigger.CheckName("spec.secret", spec.Secret))
	}
	return warnings, errors.Join(errs...)
}

func plan(obj trigger.Object, env trigger.Env) (feeds []delivery.Feed, err error) {
	spec := obj.(*functionsv1.NATSTrigger).Spec
	var secret map[string][]byte
	if spec.Secret != "" {
		if secret, err = env.Secret(spec.Secret); err != nil {
			return nil, err
		}
	}
	to, serverErr := newServer(spec, secret)
	policy, policyErr := env.Policy(spec.Delivery, 1)
	targets, targetsErr := env.Functions(spec.FunctionSelector)
	if err := errors.Join(serverErr, policyErr, targetsErr); err != nil {
		return nil, err
	}
	for _, function := range slices.Sorted(maps.Keys(targets)) {
		feeds = append(feeds, delivery.Feed{Name: function, Target: targets[function], Policy: policy, Source: source{
			server: to, subject: spec.Topic, group: trigger.Group(obj, function, spec.Topic), queue: string(obj.GetUID()) + "_" + function,
			origin: trigger.Origin(obj, "natstriggers"),
		}})
	}
	return feeds, nil
}
