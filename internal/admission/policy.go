package admission

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/access"
	"rouse.dev/rouse/internal/function"
	"rouse.dev/rouse/internal/settings"
)

// A policy in a place where nothing reads it is refused and not just warned of, as it would leave a service open.
const policyPlace = "a policy belongs under metadata.annotations of the Service, Function or Broker, where it covers every way in"

// policy reports the problems of an object's policy that the stored one did not have.
func (c *checker) policy(o, old object) {
	if o.owned() && (o.kind != kindRevision || !old.exists()) { // it is a copy of what has been judged
		return
	}
	// The Function's would win. Each of its controller's writes has a new checksum.
	if name := function.Owner(o.meta); name != "" && old.exists() && o.meta.Annotations[functions.AppliedAnnotation] == old.meta.Annotations[functions.AppliedAnnotation] {
		for _, key := range settings.PolicyAnnotations {
			if o.meta.Annotations[key] != old.meta.Annotations[key] {
				c.add("misplaced annotation", annotationsPath.Child(key), fmt.Sprintf("the policy of this Service is its Function's: change it with `kubectl annotate function %s`", name))
			}
		}
	}
	// To take a policy off leaves kn's copy in the template, which cannot go without a new revision.
	if old.exists() && !o.revisionChanged(old) {
		o.template, old.template = nil, nil
	}
	c.addNew(o, old, (*checker).policyAnnotations)
}

func (c *checker) policyAnnotations(o object) {
	misplaced := func(path *field.Path, annotations, alsoIn map[string]string) {
		for _, key := range sortedKeys(annotations) {
			if _, above := alsoIn[key]; settings.IsPolicy(key) && !above {
				c.add("misplaced annotation", path.Child(key), policyPlace)
			}
		}
	}
	misplaced(field.NewPath("metadata", "labels"), o.meta.Labels, nil)
	switch o.kind {
	case kindRevision, kindDomainMapping:
		misplaced(annotationsPath, o.meta.Annotations, nil)
	default:
		_, errs := c.settings.Policy(o.meta.Annotations)
		c.invalidKeys(annotationsPath, errs)
	}
	if o.template != nil { // kn writes an annotation in both places
		misplaced(o.revisionPath("metadata").Child("annotations"), o.template.Annotations, o.meta.Annotations)
	}
}

// checkPolicy is for a kind outside Serving that has one. What the operator's settings decide is left to its status.
func checkPolicy(annotations map[string]string) (err error) {
	_, errs := new(settings.Settings).Policy(annotations)
	for _, wrong := range errs {
		if !strings.Contains(wrong.Detail, access.TrustSetting) {
			err = errors.Join(err, fmt.Errorf("the annotation %s %s", wrong.Field, wrong.Detail))
		}
	}
	return err
}

// refusePolicy is for one that has none.
func refusePolicy(annotations map[string]string) error {
	for _, key := range sortedKeys(annotations) {
		if settings.IsPolicy(key) {
			return fmt.Errorf("the annotation %s is misplaced: %s", key, policyPlace)
		}
	}
	return nil
}
