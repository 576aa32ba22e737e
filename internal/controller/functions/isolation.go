package functions

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	api "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/function"
)

// isolationWarnings says what a process does not get of a function's spec.
func (c *Controller) isolationWarnings(fn *api.Function) (warnings []string) {
	if c.Pin != nil {
		return nil
	}
	deployment, _ := function.Deployment(&fn.Spec)
	containers := deployment.Spec.Template.Spec.Containers
	if cmp.Or(fn.Annotations[servingv1.IdleAnnotation], deployment.Spec.Template.Annotations[servingv1.IdleAnnotation]) == servingv1.IdleFreeze {
		warnings = append(warnings, "an idle instance is stopped and not frozen, as this server isolates by process")
	}
	if len(containers) == 0 {
		return warnings
	}
	if limits := containers[0].Resources.Limits; !limits.Name(corev1.ResourceCPU, "").IsZero() || !limits.Memory().IsZero() {
		warnings = append(warnings, "CPU and memory limits are not enforced, as this server isolates by process")
	}
	for _, mount := range containers[0].VolumeMounts {
		warnings = append(warnings, fmt.Sprintf("the files of %s are at $ROUSE_ROOT%[1]s, as this server isolates by process", mount.MountPath))
	}
	return warnings
}
