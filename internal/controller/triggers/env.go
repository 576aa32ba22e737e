package triggers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/serving"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/trigger"
)

// foreignPace is how often the address of a kind that is not cached is read again.
const foreignPace = 30 * time.Second

// The reasons of ConditionResolved.
const (
	reasonTargetMissing  = "TargetMissing"
	reasonBrokerNotReady = "BrokerNotReady"
	reasonSecretMissing  = "SecretMissing"
	reasonInvalid        = "Invalid"
)

// env is the trigger.Env of one reconcile.
type env struct {
	*Controllers
	ctx   context.Context
	obj   client.Object
	needs *needs
	// known are the Secrets that the last reconcile read, and secrets those of this one.
	known, secrets map[string]*corev1.Secret

	// lack is the first thing that is missing. passing is a failure of the API, after which the plan counts for nothing.
	lack           *problem
	passing        error
	again          time.Duration
	deadLetterSink string
}

type problem struct{ reason, message string }

func (p *problem) Error() string { return p.message }

func problemf(reason, format string, args ...any) *problem {
	return &problem{reason, fmt.Sprintf(format, args...)}
}

// resolved returns the condition for a plan's error, or else for what it lacks.
func (e *env) resolved(err error) servingv1.Condition {
	p, named := errors.AsType[*problem](err)
	if err != nil && !named {
		p = &problem{reasonInvalid, sentence(err.Error())}
	}
	if p = cmp.Or(p, e.lack); p != nil {
		return servingv1.Condition{Type: eventingv1.ConditionResolved, Status: corev1.ConditionFalse, Reason: p.reason, Message: p.message}
	}
	return servingv1.Condition{Type: eventingv1.ConditionResolved, Status: corev1.ConditionTrue}
}

// find returns nil for an object that is missing or being deleted.
func (e *env) find(kind schema.GroupKind, namespace, name string) client.Object {
	key, obj := client.ObjectKey{Namespace: namespace, Name: name}, cached[kind].DeepCopyObject().(client.Object)
	e.needs.add(client.ObjectKeyFromObject(e.obj), need{kind, key})
	err := e.client.Get(e.ctx, key, obj)
	if e.passing = errors.Join(e.passing, client.IgnoreNotFound(err)); err != nil || obj.GetDeletionTimestamp() != nil {
		return nil
	}
	return obj
}

func (e *env) local(name, namespace string) delivery.Target {
	return delivery.Target{URL: "http://" + name + "." + namespace + e.Settings().LocalSuffix(), Local: true}
}

func (e *env) Function(name string) delivery.Target {
	target, _, _ := e.Resolve("", eventingv1.Destination{Ref: &eventingv1.Reference{APIVersion: functions.GroupVersion.String(), Kind: functionKind.Kind, Name: name}})
	return target
}

func (e *env) Functions(from metav1.LabelSelector) (map[string]delivery.Target, error) {
	selector, err := metav1.LabelSelectorAsSelector(&from)
	if err != nil {
		return nil, err
	}
	namespace, targets := e.obj.GetNamespace(), map[string]delivery.Target{}
	e.needs.add(client.ObjectKeyFromObject(e.obj), need{functionKind, client.ObjectKey{Namespace: namespace}})
	var list functions.FunctionList
	e.passing = errors.Join(e.passing, e.client.List(e.ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy))
	for i := range list.Items {
		fn := &list.Items[i]
		implied := labels.Set{functions.CreatedByLabel: functions.CreatedBy, functions.FunctionLabel: fn.Name}
		if fn.DeletionTimestamp == nil && (selector.Matches(labels.Merge(implied, fn.Labels)) || selector.Matches(labels.Merge(fn.Labels, implied))) {
			targets[fn.Name] = e.local(fn.Name, namespace)
		}
	}
	if len(targets) == 0 {
		e.lack = cmp.Or(e.lack, problemf(reasonTargetMissing, "No Function matches the selector %q: deploy one, or change spec.functionSelector.", selector))
	}
	return targets, nil
}

func (e *env) Resolve(field string, to eventingv1.Destination) (target delivery.Target, exists bool, err error) {
	if target, exists = (delivery.Target{URL: to.URI}), true; to.Ref != nil {
		if target, exists, err = e.address(field, *to.Ref); err != nil {
			return target, false, err
		}
		base, baseErr := url.Parse(target.URL)
		if baseErr == nil {
			base, baseErr = base.Parse(to.URI)
		}
		if baseErr != nil {
			return target, false, fmt.Errorf("%s has no usable address: %w", field, baseErr)
		}
		target.URL = base.String()
	}
	target.CACerts = to.CACerts
	return target, exists, nil
}

func (e *env) address(field string, ref eventingv1.Reference) (target delivery.Target, exists bool, err error) {
	kind, namespace := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind), cmp.Or(ref.Namespace, e.obj.GetNamespace())
	if cached[kind.GroupKind()] == nil || kind.GroupKind() == secretKind {
		target.URL, err = e.foreignAddress(field, kind, client.ObjectKey{Namespace: namespace, Name: ref.Name})
		return target, err == nil, err
	}
	found := e.find(kind.GroupKind(), namespace, ref.Name)
	switch target = e.local(ref.Name, namespace); obj := found.(type) {
	case *functions.Function:
		exists = obj.Status.Address != nil
	case *servingv1.Service:
		exists = obj.Status.Address != nil
	case *servingv1.Route:
		exists = obj.Status.Address != nil
	case *eventingv1.Broker:
		exists = obj.Status.Address != nil
	case *corev1.Service:
		exists = true
	}
	switch kind.GroupKind() {
	case brokerKind:
		target = e.local(serving.BrokerService(ref.Name), namespace)
	case coreServiceKind:
		target.Local = false
	}
	if found == nil {
		e.lack = cmp.Or(e.lack, problemf(reasonTargetMissing, "The %s %q does not exist: create it, or name another.", ref.Kind, ref.Name))
	} else if !exists {
		e.lack = cmp.Or(e.lack, problemf(reasonTargetMissing, "The %s %q has no address yet.", ref.Kind, ref.Name))
	}
	return target, exists, nil
}

func (e *env) foreignAddress(field string, kind schema.GroupVersionKind, key client.ObjectKey) (string, error) {
	var obj unstructured.Unstructured
	obj.SetGroupVersionKind(kind)
	e.again = foreignPace
	err := e.live.Get(e.ctx, key, &obj)
	address, _, _ := unstructured.NestedString(obj.Object, "status", "address", "url")
	switch {
	case meta.IsNoMatchError(err):
		return "", problemf(reasonTargetMissing, "There is no kind %s in %s: correct %s.ref.", kind.Kind, kind.GroupVersion(), field)
	case apierrors.IsForbidden(err):
		return "", problemf(reasonTargetMissing, "Rouse may not read the %s %q: give %s a uri in its place.", kind.Kind, key.Name, field)
	case client.IgnoreNotFound(err) != nil:
		e.passing = errors.Join(e.passing, err)
		return "", err
	case address == "":
		return "", problemf(reasonTargetMissing, "There is no %s %q with a status.address.url: create it, or correct %s.ref.", kind.Kind, key.Name, field)
	}
	return address, nil
}

func (e *env) Policy(spec *eventingv1.DeliverySpec, concurrency int) (policy delivery.Policy, err error) {
	if policy, err = trigger.Policy(spec); err == nil {
		policy.Concurrency, err = trigger.Concurrency(e.obj.GetAnnotations(), concurrency)
	}
	if err != nil || spec == nil || spec.DeadLetterSink == nil {
		return policy, err
	}
	sink, exists, err := e.Resolve("spec.delivery.deadLetterSink", *spec.DeadLetterSink)
	if lack, ok := errors.AsType[*problem](err); ok { // dead letters are then kept here
		e.lack = cmp.Or(e.lack, lack)
		return policy, nil
	}
	if policy.DeadLetterSink = sink; exists {
		e.deadLetterSink = sink.URL
	}
	return policy, err
}

// Secret reads past the cache, which on a cluster has no values, but only when that shows a change.
func (e *env) Secret(name string) (map[string][]byte, error) {
	outline := e.find(secretKind, e.obj.GetNamespace(), name)
	if outline == nil {
		return nil, problemf(reasonSecretMissing, "The Secret %q does not exist: create it with `rouse secret set`.", name)
	}
	secret := e.known[name]
	if secret == nil || secret.ResourceVersion != outline.GetResourceVersion() {
		secret = new(corev1.Secret)
		if err := e.live.Get(e.ctx, client.ObjectKeyFromObject(outline), secret); err != nil {
			e.passing = errors.Join(e.passing, err)
			return nil, err
		}
	}
	e.secrets[name] = secret
	return secret.Data, nil
}

func (e *env) Broker(name string) (*eventingv1.Broker, error) {
	broker, _ := e.find(brokerKind, e.obj.GetNamespace(), name).(*eventingv1.Broker)
	if broker == nil {
		return nil, problemf(reasonBrokerNotReady, "The Broker %q does not exist: create it.", name)
	}
	if !slices.ContainsFunc(broker.Status.Conditions, func(c servingv1.Condition) bool { return c.Type == eventingv1.ConditionStorageReady }) {
		return nil, problemf(reasonBrokerNotReady, "The Broker %q is not ready.", name) // to read now would only fail
	}
	if ready := broker.Status.Condition(servingv1.ConditionReady); ready.Status != corev1.ConditionTrue {
		e.lack = cmp.Or(e.lack, problemf(reasonBrokerNotReady, "%s", strings.TrimSpace(fmt.Sprintf("The Broker %q is not ready. %s", name, ready.Message))))
	}
	return broker, nil
}

// sentence makes one, of bounded length, of an error's text.
func sentence(text string) string {
	text = strings.ToValidUTF8(text[:min(len(text), 1000)], "")
	if text = strings.Join(strings.Fields(strings.ReplaceAll(text, "\n", "; ")), " "); text != "" && !strings.HasPrefix(text, "spec.") {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return strings.TrimSuffix(text, ".") + "."
}
