package podbuild

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/store"
)

// FetchContainer is the name of the init container that Mount adds.
const FetchContainer = "rouse-fetch"

// Mount gives the Pod of a function's revision its built code, on a node of the architecture that the
// code is for. The Pod must have the revision's containers. It does no I/O.
func (b *Builds) Mount(pod *corev1.Pod, revision *servingv1.Revision) {
	artifact := revision.Annotations[functions.ArtifactAnnotation]
	if artifact == "" {
		return
	}
	// A Function's code runs in the first of its containers.
	spec, name := &pod.Spec, revision.Spec.Containers[0].Name
	serving := &spec.Containers[max(0, slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == name }))]
	mount := corev1.VolumeMount{Name: codeVolume, MountPath: build.Mount}
	serving.VolumeMounts = append(slices.Clip(serving.VolumeMounts), mount)
	spec.Volumes = append(slices.Clip(spec.Volumes), emptyDir(codeVolume))
	link := b.store.Grant(http.MethodGet, store.Name(revision.Namespace, store.Artifacts, artifact), time.Time{})
	fetch := b.builderContainer(FetchContainer, owner(spec, serving), mount, fetchResources(serving.Resources), "fetch", build.Mount, link.URL, link.Token)
	spec.InitContainers = append([]corev1.Container{fetch}, spec.InitContainers...)
	placeOn(spec, revision.Annotations[functions.ArchitectureAnnotation])
}

// owner is whom the code runs as, unless that is root or left to the image.
func owner(spec *corev1.PodSpec, c *corev1.Container) int64 {
	var uid int64
	if s := spec.SecurityContext; s != nil && s.RunAsUser != nil {
		uid = *s.RunAsUser
	}
	if s := c.SecurityContext; s != nil && s.RunAsUser != nil {
		uid = *s.RunAsUser
	}
	return cmp.Or(uid, backend.FunctionUser)
}

var fetchSizes = map[corev1.ResourceName]struct{ request, limit, least resource.Quantity }{
	corev1.ResourceCPU:    {resource.MustParse("10m"), resource.MustParse("500m"), resource.MustParse("100m")},
	corev1.ResourceMemory: {resource.MustParse("32Mi"), resource.MustParse("128Mi"), resource.MustParse("64Mi")},
}

// fetchResources takes the serving container's amounts where it has some. A Pod is charged the larger
// of the two, so they cost no quota, and they suit the namespace's LimitRange.
func fetchResources(serving corev1.ResourceRequirements) corev1.ResourceRequirements {
	own := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for name, size := range fetchSizes {
		request, limit := size.request, size.limit
		if given, ok := serving.Limits[name]; ok {
			request, limit = given, given
		}
		if given, ok := serving.Requests[name]; ok {
			request = given
		}
		own.Requests[name] = request.DeepCopy()
		own.Limits[name] = slices.MaxFunc([]resource.Quantity{limit, request, size.least}, func(a, b resource.Quantity) int { return a.Cmp(b) }).DeepCopy()
	}
	return own
}
