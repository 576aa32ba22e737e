package podbuild

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/builder"
)

const (
	managedByLabel, managedBy = "app.kubernetes.io/managed-by", "rouse"
	// buildLabel has the Function's name.
	buildLabel = "rouse.dev/build"
	// runAnnotation names the Pod's blobs. It is new for each Pod, so that none finds an earlier one's result.
	runAnnotation = "rouse.dev/run"

	buildContainer         = "build"
	codeVolume, workVolume = "rouse-code", "rouse-build"
	workDir                = "/rouse-build"

	// maxPending leaves time to pull a large image, and maxLife also to hand in.
	maxPending = 10 * time.Minute
	maxLife    = maxPending + build.MaxTime + 5*time.Minute
)

// buildPod lacks only its run. Its name changes with all that could change the outcome.
func (b *Builds) buildPod(site build.Site, r *build.Request) *corev1.Pod {
	fn, spec := site.Function, site.Revision.Spec.PodSpec.DeepCopy()
	main := &spec.Containers[0]
	main.Name, main.Image, main.ImagePullPolicy = buildContainer, r.Toolchain, cmp.Or(main.ImagePullPolicy, corev1.PullIfNotPresent)
	main.Command = []string{workDir + "/" + builder.Program, "build", workDir, build.Mount}
	main.SecurityContext = restricted(backend.FunctionUser)
	if len(main.Resources.Requests)+len(main.Resources.Limits) == 0 {
		main.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi")}
	}
	spec.Volumes = append(mountedVolumes(spec.Volumes, main), emptyDir(codeVolume), emptyDir(workVolume))
	work := corev1.VolumeMount{Name: workVolume, MountPath: workDir}
	main.VolumeMounts = append(main.VolumeMounts, work, corev1.VolumeMount{Name: codeVolume, MountPath: build.Mount})
	spec.InitContainers = []corev1.Container{b.builderContainer("install", backend.FunctionUser, work, main.Resources, "install", workDir)}
	const user int64 = backend.FunctionUser
	spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(user), RunAsGroup: new(user), FSGroup: new(user)}
	spec.RestartPolicy, spec.AutomountServiceAccountToken, spec.EnableServiceLinks = corev1.RestartPolicyNever, new(false), new(false)
	spec.ActiveDeadlineSeconds, spec.TerminationGracePeriodSeconds = new(int64(maxLife.Seconds())), new(int64(2))
	placeOn(spec, r.Architecture)

	// The platform's image is left out, so that the leader after an upgrade adopts the Pod too.
	inputs, _ := json.Marshal([]any{fn.UID, r.NameFor(r.Source.Checksum), r.Source.Inline, r.Source.URL, site.Revision.Spec})
	digest := strings.TrimPrefix(build.Checksum(inputs), "sha256:")
	owner := metav1.NewControllerRef(fn, functions.GroupVersion.WithKind("Function"))
	owner.BlockOwnerDeletion = nil
	return &corev1.Pod{Spec: *spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: fn.Namespace, Name: fn.Name[:min(len(fn.Name), 44)] + "-build-" + digest[:12],
		Labels:          map[string]string{managedByLabel: managedBy, buildLabel: fn.Name},
		OwnerReferences: []metav1.OwnerReference{*owner},
		// A mesh's proxy would outlive the build, and is not in the restricted level.
		Annotations: map[string]string{"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled"},
	}}
}

// mountedVolumes leaves out those of sidecars, and tokens: a build runs its dependencies' scripts.
func mountedVolumes(volumes []corev1.Volume, c *corev1.Container) []corev1.Volume {
	for _, volume := range volumes {
		if projected := volume.Projected; projected != nil {
			projected.Sources = slices.DeleteFunc(projected.Sources, func(s corev1.VolumeProjection) bool { return s.ServiceAccountToken != nil })
		}
	}
	return slices.DeleteFunc(volumes, func(volume corev1.Volume) bool {
		return !slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume.Name })
	})
}

func (b *Builds) builderContainer(name string, uid int64, mount corev1.VolumeMount, resources corev1.ResourceRequirements, args ...string) corev1.Container {
	c := corev1.Container{
		Name: name, Image: b.image, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{"/" + builder.Program}, Args: args,
		VolumeMounts: []corev1.VolumeMount{mount}, Resources: resources, SecurityContext: restricted(uid),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	c.SecurityContext.ReadOnlyRootFilesystem = new(true)
	return c
}

func restricted(uid int64) *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsUser: &uid, RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

func emptyDir(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}

// placeOn leaves the earlier selector as it is, since a revision may share it.
func placeOn(spec *corev1.PodSpec, architecture string) {
	if architecture != "" {
		selector := map[string]string{}
		maps.Copy(selector, spec.NodeSelector)
		selector[corev1.LabelArchStable], spec.NodeSelector = architecture, selector
	}
}
