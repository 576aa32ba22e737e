package admission

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

func (c *checker) traffic(o object) {
	path := field.NewPath("spec", "traffic")
	if len(o.route.Traffic) == 0 {
		c.missing(path, "")
		return
	}
	var total int64
	tags := map[string]*field.Path{}
	for i, target := range o.route.Traffic {
		c.target(path.Index(i), target, o)
		c.unique(path.Index(i).Child("tag"), target.Tag, tags)
		if target.Percent != nil {
			total += *target.Percent
		}
	}
	if total != 100 {
		c.add(fmt.Sprintf("Traffic targets sum to %d, want 100", total), path, "")
	}
}

func (c *checker) target(path *field.Path, t servingv1.TrafficTarget, o object) {
	inRange(c, path.Child("percent"), t.Percent, 0, 100)
	c.optional(path.Child("revisionName"), t.RevisionName, validation.IsDNS1123Subdomain)
	c.optional(path.Child("configurationName"), t.ConfigurationName, validation.IsDNS1123Subdomain)
	c.optional(path.Child("tag"), t.Tag, func(tag string) []string {
		if faults := validation.IsDNS1035Label(tag); len(faults) > 0 {
			return faults
		}
		// A fault that the main host shares is not the tag's.
		_, mainErr := c.settings.Host(o.meta.Name, "", *o.meta)
		if _, err := c.settings.Host(o.meta.Name, tag, *o.meta); err != nil && mainErr == nil {
			return []string{err.Error()}
		}
		return nil
	})
	if t.URL != "" {
		c.forbidden(path.Child("url"), "the platform reports it in the status")
	}
	if t.LatestRevision != nil && *t.LatestRevision != (t.RevisionName == "") {
		c.invalid(path.Child("latestRevision"), *t.LatestRevision, "must be true without a revisionName, and false with one")
	}
	names := children(path, "configurationName", "revisionName")
	switch {
	case o.kind == kindService:
		if t.ConfigurationName != "" {
			c.forbidden(path.Child("configurationName"), "a Service routes to its own revisions; use latestRevision or revisionName")
		}
	case t.RevisionName == "" && t.ConfigurationName == "":
		c.add("expected exactly one, got neither", names, "")
	case t.RevisionName != "" && t.ConfigurationName != "":
		c.add("expected exactly one, got both", names, "")
	}
}
