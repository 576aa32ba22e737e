package admission

import (
	"fmt"
	"slices"
	"strings"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/function"
	"rouse.dev/rouse/internal/settings"
)

const networkingPrefix = "networking.knative.dev/"

var (
	networkingAnnotations = strings.Fields(`certificate-class certificate.class ingress-class ingress.class
		http-protocol httpOption disable-external-domain-tls disable-auto-tls disableAutoTLS`)

	metadataPath    = field.NewPath("metadata")
	annotationsPath = metadataPath.Child("annotations")
)

// Validate checks an object that has been through Default. It returns nil, or a 400 Status
// error that gives the path of each problem.
func Validate(obj, old runtime.Object, s *settings.Settings) error {
	o, stored := partsOf(obj), partsOf(old)
	if !o.exists() {
		return nil
	}
	c := &checker{settings: s}
	switch {
	case stored.exists():
		c.users(o, stored)
	case o.mapping != nil:
		c.domainName(o)
	default:
		c.name(o.meta)
	}
	c.labels(o, stored)
	c.annotations(o, stored)
	c.policy(o, stored)

	switch {
	case !o.revisionChanged(stored):
	case o.kind == kindRevision && stored.exists():
		c.add("Immutable fields changed", changedFields(o.revisionPath("spec"), o.revision, stored.revision),
			"a Revision's spec never changes; change the template of its Service or Configuration to get a new Revision")
	default:
		if o.template != nil {
			c.ownedTemplate(o, stored)
			c.templateMetadata(o, stored)
		}
		c.revisionSpec(o.revisionPath("spec"), o.revision)
	}
	if !same(o.route, stored.route) {
		c.traffic(o)
	}
	if !same(o.mapping, stored.mapping) {
		c.mapping(o)
	}
	return c.err()
}

func (c *checker) name(meta *metav1.ObjectMeta) {
	if meta.Name == "" && meta.GenerateName != "" {
		c.syntax(metadataPath.Child("generateName"), meta.GenerateName, func(prefix string) []string {
			// The letter stands for the random suffix. Kubernetes's own check of a prefix lets "1-" pass.
			return validation.IsDNS1035Label(prefix[:min(len(prefix), validation.DNS1035LabelMaxLength-1)] + "x")
		})
		return
	}
	c.required(metadataPath.Child("name"), meta.Name, validation.IsDNS1035Label)
}

// users refuses an update that rewrites who made or last changed the object.
func (c *checker) users(o, old object) {
	if o.owned() {
		return
	}
	changed := func(key string) bool { return o.meta.Annotations[key] != old.meta.Annotations[key] }
	if key := servingv1.CreatorAnnotation; changed(key) {
		c.add("annotation value is immutable", annotationsPath.Child(key), "leave the annotation out to keep its value")
	}
	if key := servingv1.LastModifierAnnotation; changed(key) && same(o.spec, old.spec) {
		c.invalid(annotationsPath.Child(key), o.meta.Annotations[key], "changes only with the spec; leave the annotation out to keep its value")
	}
}

func (c *checker) labels(o, old object) {
	// The garbage collector orphans an object by removing its owner, and leaves the labels.
	changed := func(key string) (string, bool) {
		value := o.meta.Labels[key]
		return value, value != "" && (!old.exists() || old.meta.Labels[key] != value)
	}
	path := metadataPath.Child("labels")
	if value, ok := changed(servingv1.VisibilityLabel); ok && o.route != nil {
		among(c, path.Child(servingv1.VisibilityLabel), value, servingv1.VisibilityClusterLocal)
	}
	key := map[string]string{kindService: servingv1.ServiceLabel, kindConfiguration: servingv1.ConfigurationLabel}[o.parentKind()]
	if parent, ok := changed(key); ok && !slices.ContainsFunc(o.meta.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == o.parentKind() && owner.Name == parent
	}) {
		c.invalid(path.Child(key), parent, fmt.Sprintf("needs an owner reference to the %s of that name; remove the label", o.parentKind()))
	}
}

// annotations reports the problems of the object's own annotations that the stored ones did not have.
func (c *checker) annotations(o, old object) {
	c.addNew(o, old, func(found *checker, o object) {
		if o.kind == kindRevision {
			found.revisionAnnotations(annotationsPath, o.meta.Annotations)
		} else {
			found.parentAnnotations(o.meta.Annotations)
		}
	})
}

func (c *checker) parentAnnotations(annotations map[string]string) {
	for _, key := range sortedKeys(annotations) {
		path := annotationsPath.Child(key)
		if strings.HasPrefix(key, settings.ScalingPrefix) || key == settings.ExtraTargetsAnnotation {
			c.add(fmt.Sprintf("invalid key name %q", key), path, "scaling annotations belong under spec.template.metadata.annotations")
		}
		if key == servingv1.IdleAnnotation {
			c.add("misplaced annotation", path, "it belongs under spec.template.metadata.annotations")
		}
	}
	_, errs := c.settings.Routing(annotations)
	c.invalidKeys(annotationsPath, errs)
}

func (c *checker) revisionAnnotations(path *field.Path, annotations map[string]string) {
	_, errs := c.settings.Scaling(annotations, 0)
	c.invalidKeys(path, errs)
	if value, ok := annotations[servingv1.ProgressDeadlineAnnotation]; ok {
		if _, err := settings.ParseProgressDeadline(value); err != nil {
			c.invalid(path.Child(servingv1.ProgressDeadlineAnnotation), value, err.Error())
		}
	}
	if value, ok := annotations[servingv1.IdleAnnotation]; ok && value != servingv1.IdleFreeze && value != servingv1.IdleStop {
		c.invalid(path.Child(servingv1.IdleAnnotation), value, "must be freeze or stop")
	}
	if value, ok := annotations[functions.CallTimeoutAnnotation]; ok {
		if timeout, err := time.ParseDuration(value); err != nil || timeout <= 0 || timeout > function.MaxTimeout {
			c.invalid(path.Child(functions.CallTimeoutAnnotation), value, fmt.Sprintf("must be a duration above 0 and up to %v, such as 180s", function.MaxTimeout))
		}
	}
	for _, key := range sortedKeys(annotations) {
		if name, ok := strings.CutPrefix(key, networkingPrefix); ok && !slices.Contains(networkingAnnotations, name) {
			c.add(fmt.Sprintf("invalid key name %q", key), path.Child(key), "there is no such annotation; visibility is a label of the Service or Route")
		}
	}
}

func (c *checker) templateMetadata(o, old object) {
	path, meta := o.revisionPath("metadata"), o.revisionMeta
	c.only(path, meta, "name generateName namespace labels annotations creationTimestamp", nil)
	c.labelSet(path.Child("labels"), meta.Labels)
	for _, err := range apivalidation.ValidateAnnotations(meta.Annotations, path.Child("annotations")) {
		c.invalid(path.Child("annotations"), err.BadValue, err.Detail)
	}
	c.revisionAnnotations(path.Child("annotations"), meta.Annotations)

	path, prefix := path.Child("name"), o.meta.Name+"-"
	switch {
	case meta.Name == "":
	case old.exists() && meta.Name == old.template.Name:
		changes := append(changedFields(o.revisionPath("metadata"), meta, old.revisionMeta),
			changedFields(o.revisionPath("spec"), o.revision, old.revision)...)
		c.add("Saw changes without a name change", path, "a revision never changes, so give it a new name or none; changed: "+changes.String())
	case strings.HasPrefix(meta.Name, prefix) && o.meta.Name != "":
		c.syntax(path, meta.Name, validation.IsDNS1035Label)
	case o.meta.GenerateName != "" && !old.exists():
		c.forbidden(path, "a revision's name starts with its parent's, which metadata.generateName leaves unknown")
	default:
		c.invalid(path, meta.Name, fmt.Sprintf("must start with %q", prefix))
	}
}

func (c *checker) labelSet(path *field.Path, labels map[string]string) {
	for _, key := range sortedKeys(labels) {
		c.syntax(path, key, validation.IsQualifiedName)
		c.syntax(path.Child(show(key)), labels[key], validation.IsValidLabelValue)
	}
}
