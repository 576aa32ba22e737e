// Package kinesis is the KinesisTrigger: it reads the shards of a stream, and keeps its own checkpoints.
package kinesis

import (
	"errors"
	"fmt"
	"regexp"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/trigger"
)

// Kind is KinesisTrigger.
var Kind = trigger.Kind{
	Object:   &functions.KinesisTrigger{},
	Check:    check,
	Plan:     plan,
	Function: func(obj trigger.Object) string { return obj.(*functions.KinesisTrigger).Spec.FunctionName },
}

var shardID = regexp.MustCompile(`^shardId-[0-9]{12}$`)

func check(obj trigger.Object) ([]string, error) {
	spec := obj.(*functions.KinesisTrigger).Spec
	warnings, err := trigger.CheckDelivery(spec.Delivery)
	if spec.Shard != "" && !shardID.MatchString(spec.Shard) {
		err = errors.Join(fmt.Errorf("spec.shard is %.40q, but must be an id such as shardId-000000000000, or left out for all shards", spec.Shard), err)
	}
	return warnings, errors.Join(
		trigger.CheckName("spec.function-name", spec.FunctionName),
		trigger.CheckName("spec.secret", spec.Secret),
		streamOf(spec).Check("spec.stream", "spec.aws-region", "spec.endpoint"),
		err)
}

func streamOf(spec functions.KinesisTriggerSpec) Stream {
	return Stream{Name: spec.Stream, Region: spec.Region, Endpoint: spec.Endpoint}
}

func plan(obj trigger.Object, env trigger.Env) ([]delivery.Feed, error) {
	spec := obj.(*functions.KinesisTrigger).Spec
	policy, err := env.Policy(spec.Delivery, delivery.DefaultPolicy.Concurrency)
	if err != nil {
		return nil, err
	}
	secret, err := env.Secret(spec.Secret)
	if err != nil {
		return nil, err
	}
	keys, err := ReadKeys(spec.Secret, secret)
	if err != nil {
		return nil, err
	}
	source := Source{Owner: string(obj.GetUID()), Stream: streamOf(spec), Shard: spec.Shard, Keys: keys}
	// The name is fixed, so that with a new function one reader still has the checkpoints to itself.
	return []delivery.Feed{{Name: "stream", Source: source, Target: env.Function(spec.FunctionName), Policy: policy}}, nil
}
