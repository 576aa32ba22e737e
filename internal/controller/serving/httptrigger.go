package serving

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	networking "rouse.dev/rouse/api/networking/v1alpha1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/httptrigger"
	"rouse.dev/rouse/internal/trigger"
)

// pathController serves HTTPTriggers. Those of one namespace and host share an entry of the table, a
// claim and a certificate, so it reconciles them together: the name in a request is the host.
type pathController struct {
	*Controllers
	loop.Trigger
}

func (c *pathController) setup(mgr manager.Manager) error {
	byName := func(index string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
			return c.hostsOf(ctx, client.InNamespace(obj.GetNamespace()), client.MatchingFields{index: obj.GetName()})
		})
	}
	return loop.Named(mgr, "serving-httptrigger").
		Watches(&functions.HTTPTrigger{}, enqueue(func(_ context.Context, trigger *functions.HTTPTrigger) []string {
			return []string{httptrigger.Host(&trigger.Spec)}
		})).
		Watches(&networking.ClusterDomainClaim{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, claim client.Object) []reconcile.Request {
			return append(c.hostsOf(ctx, client.MatchingFields{byDomain: claim.GetName()}), c.hostsOf(ctx, client.MatchingFields{byDomain: gateway.AnyHost})...)
		})).
		Watches(&functions.Function{}, byName(byTarget)).
		Watches(&servingv1.Route{}, byName(byTarget)).
		Watches(&corev1.Secret{}, byName(bySecret)).
		WatchesRawSource(&c.Trigger).
		Complete(loop.After(c.restored, c.reconcile))
}

// hostsOf returns a request for each host of some triggers. The cache fails only once it has stopped.
func (c *pathController) hostsOf(ctx context.Context, options ...client.ListOption) (requests []reconcile.Request) {
	var triggers functions.HTTPTriggerList
	_ = c.client.List(ctx, &triggers, append(options, client.UnsafeDisableDeepCopy)...)
	seen := map[client.ObjectKey]bool{}
	for i := range triggers.Items {
		if key := (client.ObjectKey{Namespace: triggers.Items[i].Namespace, Name: httptrigger.Host(&triggers.Items[i].Spec)}); !seen[key] {
			seen[key], requests = true, append(requests, reconcile.Request{NamespacedName: key})
		}
	}
	return requests
}

func (c *pathController) lookAtAll() {
	if !c.Started() { // or it would wait for the cache
		return
	}
	for _, request := range c.hostsOf(context.Background()) {
		c.LookAgain(request.NamespacedName, 0)
	}
}

// restore publishes either the hosts that their triggers had, or the others.
func (c *pathController) restore(ctx context.Context, held bool) error {
	for _, request := range c.hostsOf(ctx) {
		members, err := c.membersOf(ctx, request.NamespacedName)
		if err == nil && slices.ContainsFunc(members, (*member).holds) == held {
			err = c.settle(ctx, request.NamespacedName, members, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// release lets go of the triggers of a host that are being deleted with Kubeless's finalizer.
func (c *pathController) release(ctx context.Context, key client.ObjectKey) error {
	var triggers functions.HTTPTriggerList
	err := c.client.List(ctx, &triggers, client.InNamespace(key.Namespace), client.MatchingFields{byDomain: key.Name})
	for i := range triggers.Items {
		if t := &triggers.Items[i]; t.DeletionTimestamp != nil {
			err = errors.Join(err, loop.ReleaseFunc(ctx, c.client, t, trigger.IsInheritedFinalizer))
		}
	}
	return err
}

func (c *pathController) reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	defer func() { err = errors.Join(err, c.release(ctx, req.NamespacedName)) }()
	owner := ownerName(httpTriggerKind, req.NamespacedName)
	members, err := c.membersOf(ctx, req.NamespacedName)
	if err != nil {
		return result, err
	}
	if len(members) == 0 {
		c.withdraw(owner)
		c.mappings.LookAgain(req.NamespacedName, 0) // which releases the claim
		return result, nil
	}
	if err := c.settle(ctx, req.NamespacedName, members, true); err != nil {
		return result, err
	}
	// No event says that a Route or a DomainMapping has let go of the host.
	if holder := c.Table.Owner(req.Name); holder != owner && holder != "" || c.awaitsCertificate(owner) {
		result.RequeueAfter = takenRetry
	}
	confirming, cancel := context.WithTimeout(ctx, gatewayPatience)
	defer cancel()
	for _, m := range members {
		status := &m.Status.Status
		status.ObservedGeneration = m.Generation
		summarize := func() {
			status.Summarize(functions.ConditionPathClaimed, functions.ConditionFunctionResolved, functions.ConditionAuthReady,
				servingv1.ConditionIngressReady, servingv1.ConditionCertificateProvisioned)
		}
		if summarize(); !same(m.stored, &m.Status) && !c.confirm(confirming, status, &m.stored.Status, summarize) {
			result.RequeueAfter = gatewayPatience
		}
		var failure error
		if !same(m.stored, &m.Status) {
			failure = c.client.Status().Update(ctx, m.HTTPTrigger)
		}
		if failure == nil {
			failure = c.adopt(ctx, m.HTTPTrigger)
		}
		err = errors.Join(err, failure)
	}
	return result, err
}

// adopt has a trigger collected with its Function, once that exists, and with no Function that it named before.
func (c *pathController) adopt(ctx context.Context, trigger *functions.HTTPTrigger) error {
	isFunction := func(ref metav1.OwnerReference) bool {
		return ref.Kind == "Function" && ref.APIVersion == functions.GroupVersion.String()
	}
	name := trigger.Spec.FunctionName
	owners := slices.DeleteFunc(slices.Clone(trigger.OwnerReferences), func(ref metav1.OwnerReference) bool { return isFunction(ref) && ref.Name != name })
	if !slices.ContainsFunc(owners, isFunction) {
		fn, err := loop.Find[functions.Function](ctx, c.client, trigger.Namespace, name)
		if fn != nil { // the cache may still have one that was deleted before the trigger came
			fn, err = loop.Find[functions.Function](ctx, c.live, trigger.Namespace, name)
		}
		if err != nil {
			return err
		}
		if fn != nil && fn.DeletionTimestamp == nil {
			owners = append(owners, metav1.OwnerReference{APIVersion: functions.GroupVersion.String(), Kind: "Function", Name: name, UID: fn.UID})
		}
	}
	if same(owners, trigger.OwnerReferences) {
		return nil
	}
	trigger.OwnerReferences = owners
	return c.client.Update(ctx, trigger)
}
