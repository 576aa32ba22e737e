package serving

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	networking "rouse.dev/rouse/api/networking/v1alpha1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/api/serving/v1beta1"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/gateway"
)

// mappingFinalizer is what Knative's controller leaves on a DomainMapping that it has stored.
const mappingFinalizer = "domainmappings.serving.knative.dev"

// mappingController gives each DomainMapping its claim, its host and its certificate.
type mappingController struct {
	*Controllers
	loop.Trigger
}

func (c *mappingController) setup(mgr manager.Manager) error {
	byName := func(index string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []reconcile.Request {
			return c.mappingsBy(ctx, obj.GetNamespace(), index, obj.GetName())
		})
	}
	return loop.For(mgr, &v1beta1.DomainMapping{}, "serving-domainmapping").
		Watches(&networking.ClusterDomainClaim{}, handler.EnqueueRequestsFromMapFunc(c.claimants)).
		Watches(&servingv1.Route{}, handler.EnqueueRequestsFromMapFunc(c.mappingsOfRoute)).
		Watches(&corev1.Service{}, byName(byTarget)).
		Watches(&corev1.Secret{}, byName(bySecret)).
		WatchesRawSource(&c.Trigger).
		Complete(loop.After(c.restored, c.reconcile))
}

// mappingsBy returns a request for each mapping under one key of an index.
func (c *mappingController) mappingsBy(ctx context.Context, namespace, index, key string) (requests []reconcile.Request) {
	var mappings v1beta1.DomainMappingList
	_ = c.indexed(ctx, &mappings, namespace, index, key) // the cache fails only once it has stopped
	for i := range mappings.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&mappings.Items[i])})
	}
	return requests
}

// mappingsOfRoute finds those that name a Route, its Service, or the core Service of one of its tags.
func (c *mappingController) mappingsOfRoute(ctx context.Context, route client.Object) []reconcile.Request {
	requests := c.mappingsBy(ctx, route.GetNamespace(), byTarget, route.GetName())
	var services corev1.ServiceList
	_ = c.indexed(ctx, &services, route.GetNamespace(), byOwner, string(route.GetUID()))
	for i := range services.Items {
		requests = append(requests, c.mappingsBy(ctx, route.GetNamespace(), byTarget, services.Items[i].Name)...)
	}
	return requests
}

// restore publishes either the mappings that had their hosts, or the others.
func (c *mappingController) restore(ctx context.Context, held bool) error {
	var mappings v1beta1.DomainMappingList
	if err := c.client.List(ctx, &mappings); err != nil {
		return err
	}
	for i := range mappings.Items {
		mapping := &mappings.Items[i]
		if mapping.DeletionTimestamp == nil && isTrue(&mapping.Status.Status, v1beta1.ConditionDomainClaimed) &&
			isTrue(&mapping.Status.Status, servingv1.ConditionIngressReady) == held {
			if err := c.publish(ctx, mapping); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *mappingController) reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	mapping, err := loop.Find[v1beta1.DomainMapping](ctx, c.client, req.Namespace, req.Name)
	if err != nil {
		return result, err
	}
	if mapping == nil || mapping.DeletionTimestamp != nil {
		c.withdraw(ownerName(mappingKind, req.NamespacedName))
		knatives := mapping != nil && slices.Contains(mapping.Finalizers, mappingFinalizer)
		if err = c.releaseClaim(ctx, req.NamespacedName, knatives && c.Settings().Network.AutocreateClusterDomainClaims); err == nil && knatives {
			err = loop.Release(ctx, c.client, mapping, mappingFinalizer)
		}
		return result, err
	}
	status, stored := &mapping.Status, mapping.Status.DeepCopy()
	claimed, err := c.claim(ctx, mapping.Namespace, mapping.Name)
	if err != nil {
		return result, err
	}
	status.Set(claimed.as(v1beta1.ConditionDomainClaimed))
	if claimed.status == corev1.ConditionTrue {
		if err := c.publish(ctx, mapping); err != nil {
			return result, err
		}
		if !isTrue(&status.Status, servingv1.ConditionIngressReady) || c.awaitsCertificate(ownerName(mappingKind, req.NamespacedName)) {
			result.RequeueAfter = takenRetry
		}
	} else {
		c.withdraw(ownerName(mappingKind, req.NamespacedName))
		status.Set(unknown(ingressNotConfigured, "").as(servingv1.ConditionIngressReady))
		status.URL, status.Address = "", nil
	}
	status.ObservedGeneration = mapping.Generation
	summarize := func() {
		status.Summarize(v1beta1.ConditionDomainClaimed, v1beta1.ConditionReferenceResolved, servingv1.ConditionIngressReady, servingv1.ConditionCertificateProvisioned)
	}
	if summarize(); !same(stored, status) && !c.confirm(ctx, &status.Status, &stored.Status, summarize) {
		result.RequeueAfter = gatewayPatience
	}
	if same(stored, status) {
		return result, nil
	}
	return result, c.client.Status().Update(ctx, mapping)
}

// publish puts a claimed domain into the gateway, and writes the outcome into the mapping's status.
func (c *mappingController) publish(ctx context.Context, mapping *v1beta1.DomainMapping) error {
	alias, resolved, err := c.resolve(ctx, mapping)
	if err != nil {
		return err
	}
	owner, secretName := ownerName(mappingKind, client.ObjectKeyFromObject(mapping)), ""
	if mapping.Spec.TLS != nil {
		secretName = mapping.Spec.TLS.SecretName
	}
	own, secret := c.certificateOf(owner, mapping.Namespace, secretName, mapping.Name)
	routing, _ := c.Settings().Routing(mapping.Annotations)
	routing.AutoTLS = routing.AutoTLS && mapping.Spec.TLS == nil
	// The host is held even while its target is missing, so that its certificate is too.
	ingress := c.expose(owner, []gateway.Host{{Name: mapping.Name, Alias: alias}}, routing, mapping.Spec.TLS != nil, own)
	secured := secret.worse(c.secured([]string{mapping.Name}, true))
	if own != nil && secured == fine {
		secured.reason = "CertificateExternallyProvided"
	}
	status := &mapping.Status
	status.Set(resolved.as(v1beta1.ConditionReferenceResolved))
	status.Set(ingress.as(servingv1.ConditionIngressReady))
	status.Set(secured.as(servingv1.ConditionCertificateProvisioned))
	status.URL = c.publicURL(mapping.Name)
	status.Address = &servingv1.Addressable{URL: status.URL}
	return nil
}

// resolve returns the internal host that a mapping leads to, or one that nothing answers.
func (c *mappingController) resolve(ctx context.Context, mapping *v1beta1.DomainMapping) (alias string, resolved verdict, err error) {
	const nowhere = "-"
	ref, routeName := mapping.Spec.Ref, mapping.Spec.Ref.Name
	missing := failed("ResolveFailed", "The %s %q does not exist: create it, or name another.", ref.Kind, ref.Name)
	if ref.APIVersion == "v1" {
		service, err := loop.Find[corev1.Service](ctx, c.client, mapping.Namespace, ref.Name)
		if service == nil {
			return nowhere, missing, err
		}
		owner := metav1.GetControllerOfNoCopy(service)
		if owner == nil || owner.Kind != routeKind {
			return nowhere, failed("ResolveFailed", "The core Service %q leads to no Route: name a Service of serving.knative.dev/v1.", ref.Name), nil
		}
		routeName = owner.Name
	}
	route, err := loop.Find[servingv1.Route](ctx, c.client, mapping.Namespace, routeName)
	if err != nil {
		return nowhere, missing, err
	}
	alias = gateway.InternalHost(ref.Name, mapping.Namespace)
	waiting := unknown("ResolveFailed", "The %s %q has no ready revision yet.", ref.Kind, ref.Name)
	switch {
	case route != nil && route.DeletionTimestamp != nil:
		return nowhere, missing, nil
	case route == nil: // the tag of another Route may have this name
		if service, err := loop.Find[servingv1.Service](ctx, c.live, mapping.Namespace, routeName); service == nil || service.DeletionTimestamp != nil {
			return nowhere, missing, err
		}
		return nowhere, waiting, nil
	case ref.APIVersion != "v1" && route.Status.Address == nil:
		return nowhere, waiting, nil
	case len(route.Status.Traffic) == 0 || !c.Table.HasInternal(alias):
		return alias, waiting, nil
	}
	return alias, fine, nil
}
