package cron

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	functionsv1 "rouse.dev/rouse/api/functions/v1beta1"
	sourcesv1 "rouse.dev/rouse/api/sources/v1"
)

func TestATicksDataMayHaveItsSize(t *testing.T) {
	for size, fits := range map[int]bool{512 << 10: true, 512<<10 + 1: false} {
		text := `"` + strings.Repeat("x", size-2) + `"`
		_, job := CronJob.Check(&functionsv1.CronJobTrigger{Spec: functionsv1.CronJobTriggerSpec{
			FunctionName: "f", Schedule: everyMinute, Payload: &runtime.RawExtension{Raw: []byte(text)},
		}})
		if _, ping := pingData(sourcesv1.PingSourceSpec{Data: text}); (job == nil) != fits || (ping == nil) != fits {
			t.Errorf("%d bytes: %v and %v", size, job, ping)
		}
	}
}
