package cron

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	functionsv1 "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/event"
	"rouse.dev/rouse/internal/trigger"
)

// CronJob is the kind CronJobTrigger.
var CronJob = trigger.Kind{
	Object:   &functionsv1.CronJobTrigger{},
	Check:    checkCronJob,
	Plan:     planCronJob,
	Function: func(obj trigger.Object) string { return obj.(*functionsv1.CronJobTrigger).Spec.FunctionName },
}

// maxData leaves room for a tick's headers in a NATS server's default limit of 1 MiB.
const maxData = 512 << 10

func checkSize(field string, data []byte) error {
	if len(data) > maxData {
		return fmt.Errorf("%s has %d bytes, but may have %d KiB at most", field, len(data), maxData>>10)
	}
	return nil
}

func checkCronJob(obj trigger.Object) ([]string, error) {
	spec := obj.(*functionsv1.CronJobTrigger).Spec
	warnings, deliveryErr := trigger.CheckDelivery(spec.Delivery)
	if _, set := obj.GetAnnotations()[eventingv1.ConcurrencyAnnotation]; set && serial(spec) {
		warnings = append(warnings, fmt.Sprintf("the annotation %s has no effect, since spec.overlap is %s", eventingv1.ConcurrencyAnnotation, spec.Overlap))
	}
	_, scheduleErr := parse(spec.Schedule, spec.TimeZone, "spec.timeZone")
	return append(warnings, doubts(spec.Schedule)...), errors.Join(
		trigger.CheckName("spec.function-name", spec.FunctionName), scheduleErr, checkSize("spec.payload", payload(spec)),
		checkChoice("spec.overlap", spec.Overlap, overlapAllow, overlapQueue, overlapSkip),
		checkChoice("spec.missed", spec.Missed, missedAll, missedLatest, missedNone),
		deliveryErr,
	)
}

func checkChoice(field, value, a, b, c string) error {
	if !slices.Contains([]string{"", a, b, c}, value) {
		return fmt.Errorf("%s is %.40q, but must be %s, %s or %s", field, value, a, b, c)
	}
	return nil
}

func serial(spec functionsv1.CronJobTriggerSpec) bool {
	return spec.Overlap == overlapQueue || spec.Overlap == overlapSkip
}

func payload(spec functionsv1.CronJobTriggerSpec) []byte {
	if spec.Payload == nil || string(spec.Payload.Raw) == "null" {
		return nil
	}
	return spec.Payload.Raw
}

func planCronJob(obj trigger.Object, env trigger.Env) ([]delivery.Feed, error) {
	spec := obj.(*functionsv1.CronJobTrigger).Spec
	policy, err := env.Policy(spec.Delivery, delivery.DefaultPolicy.Concurrency)
	if err != nil {
		return nil, err
	}
	if serial(spec) {
		policy.Concurrency = 1
	}
	s := source{
		uid: string(obj.GetUID()), schedule: spec.Schedule, zone: spec.TimeZone, overlap: spec.Overlap, missed: cmp.Or(spec.Missed, missedAll),
		method: http.MethodPost, record: event.Record{
			Namespace: "cronjobtrigger.kubeless.io", Type: "dev.rouse.cron.tick", ContentType: "application/json", Data: payload(spec),
			Source: trigger.Origin(obj, "cronjobtriggers"),
		},
	}
	if len(s.record.Data) == 0 {
		s.method = http.MethodGet
	}
	return []delivery.Feed{{Name: feedName, Source: s, Target: env.Function(spec.FunctionName), Policy: policy}}, nil
}

// feedName does not follow the target, or two feeds would share the queue while that changes.
const feedName = "schedule"
