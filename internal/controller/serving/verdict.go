package serving

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// A verdict is a condition without its type.
type verdict struct {
	status          corev1.ConditionStatus
	reason, message string
}

var fine = verdict{status: corev1.ConditionTrue}

func unknown(reason, format string, args ...any) verdict {
	return verdict{corev1.ConditionUnknown, reason, fmt.Sprintf(format, args...)}
}

func failed(reason, format string, args ...any) verdict {
	return verdict{corev1.ConditionFalse, reason, fmt.Sprintf(format, args...)}
}

func readiness(status *servingv1.Status) verdict {
	c := status.Condition(servingv1.ConditionReady)
	return verdict{c.Status, c.Reason, c.Message}
}

func isTrue(status *servingv1.Status, t servingv1.ConditionType) bool {
	return status.Condition(t).Status == corev1.ConditionTrue
}

// worse returns the graver of two verdicts. Of two that are as grave it keeps the first, unless both are true.
func (v verdict) worse(other verdict) verdict {
	if v.status == corev1.ConditionTrue || v.status == corev1.ConditionUnknown && other.status == corev1.ConditionFalse {
		return other
	}
	return v
}

func (v verdict) as(t servingv1.ConditionType) servingv1.Condition {
	return servingv1.Condition{Type: t, Status: v.status, Reason: v.reason, Message: v.message}
}

func sentence(err error) string {
	text := err.Error()
	return strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + "."
}
