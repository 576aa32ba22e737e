package admission

import (
	"context"
	"errors"

	"k8s.io/apiserver/pkg/admission"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/httptrigger"
)

func isHTTPTrigger(a admission.Attributes) bool {
	return a.GetKind() == functions.GroupVersion.WithKind("HTTPTrigger") && a.GetSubresource() == ""
}

func (p *plugin) validateHTTPTrigger(ctx context.Context, a admission.Attributes) error {
	var trigger, old *functions.HTTPTrigger
	if err := errors.Join(transcode(a.GetObject(), &trigger), transcode(a.GetOldObject(), &old)); err != nil {
		return err
	}
	if trigger == nil || old != nil && trigger.Spec == old.Spec && same(trigger.Annotations, old.Annotations) {
		return nil
	}
	_, warnings, err := httptrigger.Rule(trigger, p.current())
	if err = errors.Join(err, refusePolicy(trigger.Annotations)); err != nil {
		return refusal(err.Error())
	}
	warn(ctx, bounded(warnings))
	return nil
}
