package admission

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/warning"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/settings"
)

// NewPlugin returns a mutating and validating plugin for the API server that serves the CRDs.
// It calls current, from any goroutine, for the settings in force. It ignores other kinds,
// subresources and deletes.
func NewPlugin(current func() *settings.Settings) admission.Interface {
	return &plugin{Handler: admission.NewHandler(admission.Create, admission.Update), current: current}
}

// NewProcessPlugin is NewPlugin for a server that cannot run images, and so refuses them.
func NewProcessPlugin(current func() *settings.Settings) admission.Interface {
	return &plugin{Handler: admission.NewHandler(admission.Create, admission.Update), current: current, processes: true}
}

type plugin struct {
	*admission.Handler
	current   func() *settings.Settings
	processes bool
}

var (
	_ admission.MutationInterface   = (*plugin)(nil)
	_ admission.ValidationInterface = (*plugin)(nil)
)

// Admit fills in the defaults.
func (p *plugin) Admit(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if raw := rawFunction(a, a.GetObject()); raw != nil {
		defaultFunction(raw)
	}
	if raw, old := rawEventing(a); raw != nil {
		defaultEventing(raw, old)
	}
	r, err := readRequest(a)
	if r == nil {
		return err
	}
	var user string
	if info := a.GetUserInfo(); info != nil {
		user = info.GetName()
	}
	Default(r.obj, r.old, user, p.current())

	o := partsOf(r.obj)
	r.raw.SetAnnotations(o.meta.Annotations)
	if same(o.spec, partsOf(r.old).spec) {
		// The server compares spellings, and would count a new one as a new generation.
		r.raw.Object["spec"] = runtime.DeepCopyJSONValue(r.rawOld.Object["spec"])
		return nil
	}
	r.raw.Object["spec"], err = encode(o.spec)
	return err
}

// Validate refuses a wrong object, and passes on the warnings of one that it accepts.
func (p *plugin) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if configMap, ok := a.GetObject().(*corev1.ConfigMap); ok {
		warnings, err := ValidateSettings(configMap, p.current())
		warn(ctx, warnings)
		return err
	}
	if raw := rawFunction(a, a.GetObject()); raw != nil {
		return p.validateFunction(ctx, raw, rawFunction(a, a.GetOldObject()))
	}
	if isHTTPTrigger(a) {
		return p.validateHTTPTrigger(ctx, a)
	}
	if raw, old := rawEventing(a); raw != nil {
		warnings, err := validateEventing(raw, old)
		warn(ctx, warnings)
		return err
	}
	r, err := readRequest(a)
	if r == nil {
		return err
	}
	s := p.current()
	if err := Validate(r.obj, r.old, s); err != nil {
		return err
	}
	if o := partsOf(r.obj); p.processes && !o.owned() && o.revisionChanged(partsOf(r.old)) {
		for _, container := range allContainers(o.revision) {
			if err := noImage(container.Image); err != nil {
				return err
			}
		}
		if o.revisionMeta.Annotations[servingv1.IdleAnnotation] == servingv1.IdleFreeze {
			warn(ctx, []string{noFreezing("under process isolation")})
		}
	}
	warn(ctx, Warnings(r.obj, r.old, s))
	return nil
}

func warn(ctx context.Context, warnings []string) {
	for _, text := range warnings {
		warning.AddWarning(ctx, "", text)
	}
}

// request is a write in both forms. The old objects are nil on a create.
type request struct {
	raw, rawOld *unstructured.Unstructured
	obj, old    runtime.Object
}

// readRequest returns neither a request nor an error for a write that is to pass as it is.
func readRequest(a admission.Attributes) (*request, error) {
	kind, op := a.GetKind().Kind, a.GetOperation()
	if a.GetKind().Group != servingv1.GroupName || newObject(kind) == nil ||
		a.GetSubresource() != "" || op != admission.Create && op != admission.Update {
		return nil, nil
	}
	raw, ok := a.GetObject().(*unstructured.Unstructured)
	if !ok {
		return nil, fmt.Errorf("a %s arrived as %T, not as a custom resource", kind, a.GetObject())
	}
	r := &request{raw: raw}
	var err error
	if r.rawOld, ok = a.GetOldObject().(*unstructured.Unstructured); ok && op == admission.Update {
		// An object stored without admission may be unreadable. It must still be possible
		// to repair it, and to remove its finalizers.
		if r.old, err = decode(r.rawOld, kind); err != nil && same(raw.Object["spec"], r.rawOld.Object["spec"]) {
			return nil, nil
		}
	}
	if r.obj, err = decode(raw, kind); err != nil {
		return nil, err
	}
	return r, nil
}
