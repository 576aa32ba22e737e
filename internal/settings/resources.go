package settings

import corev1 "k8s.io/api/core/v1"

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
