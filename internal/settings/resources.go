package settings

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

var defaultedResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}

func addResourceKeys(keys map[string]setter, prefix string, requests, limits corev1.ResourceList) {
	for _, name := range defaultedResources {
		keys[prefix+string(name)+"-request"] = quantity(requests, name)
		keys[prefix+string(name)+"-limit"] = quantity(limits, name)
	}
}

func quantity(to corev1.ResourceList, name corev1.ResourceName) setter {
	return func(value string) error {
		q, err := resource.ParseQuantity(value)
		if err != nil || q.Sign() < 0 {
			return errors.New("must be a quantity such as 500m or 128Mi, and not negative")
		}
		to[name] = q
		return nil
	}
}

// FillResources bends a default to fit the user's own request or limit, so that it never causes a refusal.
func (d *Defaults) FillResources(r *corev1.ResourceRequirements) {
	for name, limit := range d.Limits {
		if _, ok := r.Limits[name]; ok {
			continue
		}
		if request, ok := r.Requests[name]; ok && request.Cmp(limit) > 0 {
			limit = request
		}
		if r.Limits == nil {
			r.Limits = corev1.ResourceList{}
		}
		r.Limits[name] = limit.DeepCopy()
	}
	for name, request := range d.Requests {
		if _, ok := r.Requests[name]; ok {
			continue
		}
		if limit, ok := r.Limits[name]; ok && request.Cmp(limit) > 0 {
			request = limit
		}
		if r.Requests == nil {
			r.Requests = corev1.ResourceList{}
		}
		r.Requests[name] = request.DeepCopy()
	}
}
