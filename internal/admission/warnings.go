package admission

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/settings"
)

const (
	noScheduler  = "there are no nodes to choose between"
	ownNamespace = "every instance has namespaces of its own"
	noVolume     = "only secret, configMap, emptyDir, projected, downwardAPI and persistentVolumeClaim volumes are provided"
)

// unknownAnnotation follows the path of one under rouse.dev/.
const unknownAnnotation = "is not an annotation that Rouse knows there, and is ignored"

// unhonoured gives, for each accepted field that has no effect on one machine, the reason.
// A key is the part that the field belongs to, a dot, and the field's name.
var unhonoured = map[string]string{
	"pod.affinity":                  noScheduler,
	"pod.nodeSelector":              noScheduler,
	"pod.tolerations":               noScheduler,
	"pod.topologySpreadConstraints": noScheduler,
	"pod.priorityClassName":         noScheduler,
	"pod.schedulerName":             noScheduler,
	"pod.shareProcessNamespace":     "every container has its own process namespace",
	"pod.hostIPC":                   ownNamespace,
	"pod.hostPID":                   ownNamespace,
	"pod.hostNetwork":               ownNamespace,

	"requests.ephemeral-storage": "no disk is set aside; only the limit holds",
	"resource.extended":          "only cpu, memory and ephemeral-storage are managed",

	"mount.mountPropagation": "a container does not see what is mounted after its start",

	"volume.hostPath":  noVolume,
	"volume.csi":       noVolume,
	"volume.image":     noVolume,
	"volume.ephemeral": noVolume,
}

// classAnnotations choose among Knative's plug-ins.
var classAnnotations = []string{
	networkingPrefix + "ingress-class", networkingPrefix + "ingress.class", networkingPrefix + "certificate-class", networkingPrefix + "certificate.class",
}

var routingAnnotations = append([]string{servingv1.RolloutDurationAnnotation, servingv1.RolloutDurationCamelAnnotation}, settings.RouteAnnotations...)

var revisionAnnotations = []string{
	servingv1.IdleAnnotation, servingv1.RestartedAtAnnotation, settings.ExtraTargetsAnnotation, servingv1.DeployedAtAnnotation, importedAnnotation,
	functions.ArtifactAnnotation, functions.ArchitectureAnnotation, functions.CallTimeoutAnnotation,
}

// Warnings returns a sentence for each field of a valid object that is accepted but
// not honoured. Controllers, and updates that leave the template alone, are told nothing
// that was already said of the parent or of the stored object.
func Warnings(obj, old runtime.Object, s *settings.Settings) []string {
	o, stored := partsOf(obj), partsOf(old)
	if !o.exists() || o.owned() {
		return nil
	}
	found := bounded(warningsOf(o, s))
	if stored.exists() && !o.revisionChanged(stored) {
		found = without(found, warningsOf(stored, s))
	}
	return found
}

type warnings []string

func (w *warnings) add(path *field.Path, text string) { *w = append(*w, path.String()+" "+text) }

func (w *warnings) note(key string, path *field.Path) {
	if reason, ok := unhonoured[key]; ok {
		w.add(path, "has no effect on one machine: "+reason)
	}
}

func (w *warnings) fields(part string, path *field.Path, v any) {
	for _, name := range setFields(v) {
		w.note(part+"."+name, path.Child(name))
	}
}

func (w *warnings) resources(path *field.Path, list corev1.ResourceList) {
	for _, name := range sortedKeys(list) {
		if key := string(name); strings.Contains(key, "/") || strings.HasPrefix(key, corev1.ResourceHugePagesPrefix) {
			w.note("resource.extended", path.Child(key))
		}
	}
}

func warningsOf(o object, s *settings.Settings) []string {
	var w warnings
	w.metadata(o)
	if service, ok := o.spec.(*servingv1.ServiceSpec); ok && len(service.Selector) > 0 {
		w = append(w, "spec.selector has no effect: Kustomize's commonLabels adds it; use labels in its place, or `rouse apply -k`")
	}
	if o.revision == nil {
		return w
	}
	w.revisionMetadata(o)
	path, spec := o.revisionPath("spec"), o.revision
	if s.Cluster == nil {
		w.oneMachine(path, spec)
	} else if o.revisionMeta.Annotations[servingv1.IdleAnnotation] == servingv1.IdleFreeze {
		w = append(w, noFreezing("on Kubernetes"))
	}
	negative := func(name string, seconds *int64) {
		if seconds != nil && *seconds < 0 {
			w.add(path.Child(name), "is negative, and so has no effect")
		}
	}
	negative("responseStartTimeoutSeconds", spec.ResponseStartTimeoutSeconds)
	negative("idleTimeoutSeconds", spec.IdleTimeoutSeconds)
	return append(w, s.ScalingWarnings(o.revisionMeta.Annotations)...)
}

func (w *warnings) metadata(o object) {
	for _, key := range sortedKeys(o.meta.Annotations) {
		if slices.Contains(classAnnotations, key) {
			w.add(annotationsPath.Child(key), "has no effect: Rouse has its own gateway and certificates")
		}
		if o.route != nil && strings.HasPrefix(key, "rouse.dev/") && !slices.Contains(settings.RouteAnnotations, key) && key != functions.ServicePortAnnotation {
			w.add(annotationsPath.Child(key), unknownAnnotation)
		}
	}
	if _, ok := o.meta.Annotations[servingv1.VisibilityLabel]; ok {
		w.add(annotationsPath.Child(servingv1.VisibilityLabel), "has no effect, and leaves the service public: put it under metadata.labels")
	}
	if o.template != nil && o.template.Labels[servingv1.VisibilityLabel] != "" && o.meta.Labels[servingv1.VisibilityLabel] == "" {
		w.add(o.revisionPath("metadata").Child("labels", servingv1.VisibilityLabel), "leaves the service public: put it under metadata.labels")
	}
}

func (w *warnings) revisionMetadata(o object) {
	path := o.revisionPath("metadata")
	for _, key := range sortedKeys(o.revisionMeta.Annotations) {
		// kn writes an annotation in both places.
		if _, alsoAbove := o.meta.Annotations[key]; !alsoAbove && (strings.HasPrefix(key, networkingPrefix) || slices.Contains(routingAnnotations, key)) {
			w.add(path.Child("annotations", key), "has no effect there: put it under metadata.annotations")
		} else if !alsoAbove && strings.HasPrefix(key, "rouse.dev/") && !slices.Contains(revisionAnnotations, key) {
			w.add(path.Child("annotations", key), unknownAnnotation)
		}
	}
	if _, ok := o.revisionMeta.Labels[servingv1.IdleAnnotation]; ok {
		w.add(path.Child("labels", servingv1.IdleAnnotation), "has no effect: make it an annotation")
	}
}

func noFreezing(where string) string {
	return fmt.Sprintf("%s: %s has no effect %s, where an idle instance is stopped", servingv1.IdleAnnotation, servingv1.IdleFreeze, where)
}

func (w *warnings) oneMachine(path *field.Path, spec *servingv1.RevisionSpec) {
	w.fields("pod", path, spec)
	eachContainer(path, spec, func(path *field.Path, ctr *corev1.Container) {
		w.resources(path.Child("resources", "limits"), ctr.Resources.Limits)
		w.resources(path.Child("resources", "requests"), ctr.Resources.Requests)
		if !ctr.Resources.Requests.StorageEphemeral().IsZero() && ctr.Resources.Limits.StorageEphemeral().IsZero() {
			w.note("requests.ephemeral-storage", path.Child("resources", "requests", "ephemeral-storage"))
		}
		for i, mount := range ctr.VolumeMounts {
			if mode := mount.MountPropagation; mode != nil && *mode != corev1.MountPropagationNone {
				w.note("mount.mountPropagation", path.Child("volumeMounts").Index(i).Child("mountPropagation"))
			}
		}
	})
	for i, volume := range spec.Volumes {
		w.fields("volume", path.Child("volumes").Index(i), volume.VolumeSource)
	}
}
