package admission

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/settings"
	"rouse.dev/rouse/internal/workload"
)

// Default fills in what obj leaves out, and records user as its creator or last modifier.
// It is idempotent. It leaves alone a template that an update does not change, and one that
// a controller copies from an object already defaulted, whatever the settings are by then.
func Default(obj, old runtime.Object, user string, s *settings.Settings) {
	o, stored := partsOf(obj), partsOf(old)
	if o.revisionChanged(stored) {
		defaultRevision(o.revision, *o.meta, &s.Defaults)
		if !o.owned() {
			applyPolicy(o.revision, stored.revision, s)
		}
	}
	if o.route != nil {
		defaultTraffic(o.route, o.kind)
	}
	if o.kind == kindService {
		mendImport(o, stored)
	}
	if o.mapping != nil {
		defaultMapping(o.mapping, o.meta.Namespace)
	}
	recordUser(o, stored, user)
}

// defaultRevision fills in the fields that every stored revision has.
func defaultRevision(spec *servingv1.RevisionSpec, parent metav1.ObjectMeta, d *settings.Defaults) {
	if unset(spec.TimeoutSeconds) {
		spec.TimeoutSeconds = new(d.TimeoutSeconds)
	}
	setDefault(&spec.ContainerConcurrency, d.ContainerConcurrency)

	taken, writable := sets.New[string](), sets.New[string]()
	for _, c := range allContainers(spec) {
		taken.Insert(c.Name)
	}
	nameContainers(spec.Containers, d.ContainerName(parent), taken)
	nameContainers(spec.InitContainers, d.InitContainerName(parent), taken)

	for _, v := range spec.Volumes {
		if v.EmptyDir != nil || v.Ephemeral != nil || v.PersistentVolumeClaim != nil && !v.PersistentVolumeClaim.ReadOnly {
			writable.Insert(v.Name)
		}
	}
	for _, c := range allContainers(spec) {
		for i, mount := range c.VolumeMounts {
			c.VolumeMounts[i].ReadOnly = mount.ReadOnly || !writable.Has(mount.Name)
		}
	}

	if c := spec.ServingContainer(); c != nil {
		setDefault(&c.ReadinessProbe, corev1.Probe{})
		if c.ReadinessProbe.ProbeHandler == (corev1.ProbeHandler{}) {
			c.ReadinessProbe.TCPSocket = &corev1.TCPSocketAction{}
		}
	}
	for _, c := range spec.Containers {
		defaultReadiness(c.ReadinessProbe)
	}
}

func nameContainers(containers []corev1.Container, base string, taken sets.Set[string]) {
	next := 0
	for i := range containers {
		if containers[i].Name != "" || base == "" {
			continue
		}
		name := base
		for taken.Has(name) || name == base && len(containers) > 1 {
			name = base + "-" + strconv.Itoa(next)
			next++
		}
		containers[i].Name = name
		taken.Insert(name)
	}
}

func defaultReadiness(p *corev1.Probe) {
	if p == nil {
		return
	}
	p.SuccessThreshold = cmp.Or(p.SuccessThreshold, 1)
	if p.PeriodSeconds > 0 {
		p.FailureThreshold = cmp.Or(p.FailureThreshold, 3)
		p.TimeoutSeconds = cmp.Or(p.TimeoutSeconds, 1)
	}
}

// applyPolicy fills in the fields that some settings fill and others leave out.
func applyPolicy(spec, old *servingv1.RevisionSpec, s *settings.Settings) {
	d := &s.Defaults
	shorterTimeout := func(field **int64, seconds int64) {
		if unset(*field) && seconds > 0 && seconds < *spec.TimeoutSeconds {
			*field = &seconds
		}
	}
	shorterTimeout(&spec.ResponseStartTimeoutSeconds, d.ResponseStartTimeoutSeconds)
	shorterTimeout(&spec.IdleTimeoutSeconds, d.IdleTimeoutSeconds)

	// An object stored without the field never gains it. One stored with it keeps
	// it, or replacing the object by its own manifest would make a new revision.
	if d.EnableServiceLinks != nil && (old == nil || old.EnableServiceLinks != nil) {
		setDefault(&spec.EnableServiceLinks, *d.EnableServiceLinks)
	}
	for i := range spec.Containers {
		d.FillResources(&spec.Containers[i].Resources)
	}
	if level := s.Features.SecurePodDefaults; level != settings.HardeningOff {
		for _, c := range allContainers(spec) {
			workload.Harden(c, spec.SecurityContext, level == settings.HardeningNonRoot)
		}
	}
}

func defaultTraffic(spec *servingv1.RouteSpec, kind string) {
	if len(spec.Traffic) == 0 && kind == kindService {
		spec.Traffic = []servingv1.TrafficTarget{{Percent: new(int64(100))}}
	}
	for i := range spec.Traffic {
		target := &spec.Traffic[i]
		setDefault(&target.Percent, 0)
		setDefault(&target.LatestRevision, target.RevisionName == "")
	}
}

// recordUser keeps the creator and lastModifier annotations. An update that leaves them out gets them back.
func recordUser(o, old object, user string) {
	if !o.exists() || o.owned() {
		return
	}
	set := func(key, value string) {
		if value != "" {
			metav1.SetMetaDataAnnotation(o.meta, key, value)
		}
	}
	if old.exists() {
		for _, key := range []string{servingv1.CreatorAnnotation, servingv1.LastModifierAnnotation} {
			set(key, cmp.Or(o.meta.Annotations[key], old.meta.Annotations[key]))
		}
	} else {
		set(servingv1.CreatorAnnotation, user)
	}
	if o.kind != kindRevision && !same(o.spec, old.spec) {
		set(servingv1.LastModifierAnnotation, user)
	}
}

func allContainers(spec *servingv1.RevisionSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func setDefault[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}

func unset(seconds *int64) bool { return seconds == nil || *seconds == 0 }
