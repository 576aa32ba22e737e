package admission

import (
	"fmt"
	"strings"
	"testing"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

func TestAPolicyIsRefusedWhereItWouldProtectNothing(t *testing.T) {
	const (
		good, wrong, slip = "annotations: {rouse.dev/callers: web}", "annotations: {rouse.dev/callers: Web}", "annotations: {rouse.dev/caller: web}"
		misplaced         = "belongs under metadata.annotations"
	)
	other := func(kind, spec string) func(string) string {
		group := map[string]string{"Broker": "eventing.knative.dev/v1", "Trigger": "eventing.knative.dev/v1", "DomainMapping": "serving.knative.dev/v1beta1"}[kind]
		if group == "" {
			group = "kubeless.io/v1beta1"
		}
		name := map[bool]string{false: "shop", true: "shop.example.com"}[kind == "DomainMapping"]
		return func(meta string) string {
			return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: ns, name: %s, %s}, spec: {%s}}", group, kind, name, meta, spec)
		}
	}
	serving := func(kind, spec string) func(string) string {
		return func(meta string) string { return manifest(kind, "name: shop, "+meta, spec) }
	}
	for name, c := range map[string]struct {
		with   func(meta string) string
		hasOne bool
	}{
		"Service":       {withMeta, true},
		"Route":         {serving(kindRoute, "traffic: [{configurationName: a, percent: 100}]"), true},
		"Configuration": {serving(kindConfiguration, plainTemplate), true},
		"Function":      {other("Function", "runtime: python, handler: a.b, function: pass"), true},
		"Broker":        {other("Broker", ""), true},
		"template":      {withTemplateMeta, false},
		"Revision":      {serving(kindRevision, plainPod), false},
		"DomainMapping": {other("DomainMapping", "ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: a}"), false},
		"HTTPTrigger":   {other("HTTPTrigger", "function-name: a"), false},
		"Trigger":       {other("Trigger", "subscriber: {uri: 'http://a'}"), false},
	} {
		for meta, want := range map[string]string{good: "<nil>", wrong: "must be NAMESPACE", slip: "would protect nothing"} {
			if !c.hasOne {
				want = misplaced
			}
			w := newWriter(t)
			if err := w.write(parse(t, c.with(meta)), nil, ""); !strings.Contains(fmt.Sprint(err), want) || err == nil && len(w.warnings) > 0 {
				t.Errorf("%s with %s: got %v and %q, want %q", name, meta, err, w.warnings, want)
			}
		}
	}
}

func TestKnsCopyOfAPolicyInTheTemplateIsLetBe(t *testing.T) {
	const policy = "annotations: {rouse.dev/rate-limit: 5/s}"
	w := newWriter(t)
	stored := w.create(manifest(kindService, "name: shop, "+policy, "template: {metadata: {"+policy+"}, spec: {"+plainPod+"}}"))
	w.create(manifest(kindRevision, "name: shop-1, "+policy+", "+ownedBy(kindConfiguration), plainPod))
	w.accept(parse(t, withTemplateMeta(policy)), stored)
	w.refuse(parse(t, service("template: {metadata: {"+policy+"}, spec: {containers: [{image: next}]}}")), stored, "spec.template.metadata.annotations.rouse.dev/rate-limit")
}

func TestKeysWithoutTLSNeedTheOperatorsWord(t *testing.T) {
	text := withMeta("annotations: {rouse.dev/jwt-issuer: 'http://login.auth.svc', rouse.dev/jwt-audiences: shop}")
	stored := newWriter(t, "network/trusted-key-hosts=login.auth.svc:80").create(text)
	w := newWriter(t)
	w.refuse(parse(t, text), nil, "metadata.annotations.rouse.dev/jwt-issuer")
	w.accept(parse(t, strings.Replace(text, "image: shop", "image: next", 1)), stored)
}

func TestAPolicyIsRefusedAsALabelAndOnAFunctionsService(t *testing.T) {
	w := newWriter(t)
	w.refuse(parse(t, withMeta("labels: {rouse.dev/callers: web}")), nil, "metadata.labels.rouse.dev/callers")
	owned := func(annotations string) string {
		return withMeta("ownerReferences: [{apiVersion: kubeless.io/v1beta1, kind: Function, name: shop, uid: u, controller: true}], annotations: {" + annotations + "}")
	}
	stored := w.create(owned(functions.AppliedAnnotation + ": a, rouse.dev/callers: web"))
	w.refuse(parse(t, owned(functions.AppliedAnnotation+": a, rouse.dev/callers: billing")), stored, "metadata.annotations.rouse.dev/callers")
	w.refuse(parse(t, owned(functions.AppliedAnnotation+": a")), stored, "metadata.annotations.rouse.dev/callers")
	w.accept(parse(t, owned(functions.AppliedAnnotation+": b, rouse.dev/callers: billing")), stored)
}
