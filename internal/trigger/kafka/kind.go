// Package kafka is the KafkaTrigger, and the work behind the topic commands.
package kafka

import (
	"errors"
	"fmt"
	"regexp"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/trigger"
)

// Kind has one feed, and so one consumer group, for each function that a trigger selects.
var Kind = trigger.Kind{Object: &functions.KafkaTrigger{}, Check: check, Plan: plan}

func check(obj trigger.Object) (warnings []string, err error) {
	spec := obj.(*functions.KafkaTrigger).Spec
	warnings, err = trigger.CheckDelivery(spec.Delivery)
	more, selectorErr := trigger.CheckSelector(spec.FunctionSelector)
	warnings = append(warnings, more...)
	err = errors.Join(CheckTopic("spec.topic", spec.Topic), selectorErr, checkBrokers("spec.brokers", spec.Brokers), err)
	if spec.Secret != "" {
		err = errors.Join(err, trigger.CheckName("spec.secret", spec.Secret))
	}
	return warnings, err
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// CheckTopic judges a field that must name a topic.
func CheckTopic(field, name string) error {
	if !topicName.MatchString(name) || name == "." || name == ".." {
		return fmt.Errorf("%s is %.80q, but must be a name of up to 249 letters, digits, dots, dashes and underscores", field, name)
	}
	return nil
}

func plan(obj trigger.Object, env trigger.Env) ([]delivery.Feed, error) {
	spec := obj.(*functions.KafkaTrigger).Spec
	settings, err := settingsOf(spec, env)
	if err != nil {
		return nil, err
	}
	// The partitions bound the calls. Any lower default would let a few slow ones hold up the rest.
	policy, err := env.Policy(spec.Delivery, delivery.MaxConcurrency)
	if err != nil {
		return nil, err
	}
	targets, err := env.Functions(spec.FunctionSelector)
	if err != nil {
		return nil, err
	}
	var feeds []delivery.Feed
	for name, target := range targets {
		feeds = append(feeds, delivery.Feed{Name: name, Target: target, Policy: policy, Source: Source{
			Settings: settings, Topic: spec.Topic, Group: trigger.Group(obj, name, spec.Topic),
			Origin: trigger.Origin(obj, "kafkatriggers"),
		}})
	}
	return feeds, nil
}

// settingsOf gives the operator's credentials only to a trigger that says nothing of its brokers.
func settingsOf(spec functions.KafkaTriggerSpec, env trigger.Env) (settings Settings, err error) {
	switch {
	case spec.Secret != "":
		data, err := env.Secret(spec.Secret)
		if err != nil {
			return settings, err
		}
		if settings, err = fromSecret(data, spec.Brokers); err != nil {
			return settings, fmt.Errorf("in the Secret %s, %w", spec.Secret, err)
		}
		return settings, nil
	case len(spec.Brokers) > 0:
		return Settings{Brokers: spec.Brokers}, nil
	}
	return serverSettings()
}
