package serving

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
)

// serviceController keeps a Configuration and a Route for each Service, and sums up their states.
type serviceController struct{ *Controllers }

func (c *serviceController) setup(mgr manager.Manager) error {
	// The children have their Service's name, and one that it does not own stands in its way.
	return loop.For(mgr, &servingv1.Service{}, "serving-service").
		Watches(&servingv1.Configuration{}, &handler.EnqueueRequestForObject{}).
		Watches(&servingv1.Route{}, &handler.EnqueueRequestForObject{}).
		Complete(loop.After(c.restored, c.reconcile))
}

func (c *serviceController) reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	service, err := loop.Find[servingv1.Service](ctx, c.client, req.Namespace, req.Name)
	if service == nil || service.DeletionTimestamp != nil {
		return reconcile.Result{}, err
	}
	stored := service.Status.DeepCopy()
	configured, routed, err := c.syncChildren(ctx, service)
	if err != nil && !loop.Refused(err) {
		return reconcile.Result{}, err
	}
	status := &service.Status
	status.ObservedGeneration = service.Generation
	status.Set(configured.as(servingv1.ConditionConfigurationsReady))
	status.Set(routed.as(servingv1.ConditionRoutesReady))
	status.Summarize(servingv1.ConditionConfigurationsReady, servingv1.ConditionRoutesReady)
	if !same(stored, status) {
		if err := c.client.Status().Update(ctx, service); err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{}, err
}

func (c *serviceController) syncChildren(ctx context.Context, service *servingv1.Service) (configured, routed verdict, err error) {
	routed = unknown("OutOfDate", "The Route is still working to reflect the latest spec.")
	config, problem, err := c.syncConfiguration(ctx, service)
	if err != nil {
		return failed("CreationFailed", "The Configuration cannot be stored: %v", err), routed, err
	}
	if problem != nil {
		return *problem, routed, nil
	}
	configured = unknown("OutOfDate", "The Configuration is still working to reflect the latest spec.")
	if config.Status.ObservedGeneration == config.Generation {
		configured = readiness(&config.Status.Status)
		service.Status.ConfigurationStatusFields = config.Status.ConfigurationStatusFields
	}
	// A revision with a name of the user's choice must prove to be this template's before it is routed.
	if service.Spec.Template.Name != "" && configured.reason == "OutOfDate" {
		return configured, routed, nil
	}
	if configured.reason == revisionNameTaken {
		return configured, configured, nil
	}

	route, problem, err := c.syncRoute(ctx, service)
	if err != nil {
		return configured, failed("CreationFailed", "The Route cannot be stored: %v", err), err
	}
	if problem != nil {
		return configured, *problem, nil
	}
	if route.Status.ObservedGeneration == route.Generation {
		routed = readiness(&route.Status.Status)
		service.Status.RouteStatusFields = route.Status.RouteStatusFields
	}
	behind := slices.ContainsFunc(route.Status.Traffic, func(t servingv1.TrafficTarget) bool {
		return followsLatest(t) && t.RevisionName != config.Status.LatestReadyRevisionName
	})
	// A Route that failed for want of a ready revision has yet to see the template that may bring one.
	outdated := routed.reason == revisionMissing && configured.status != corev1.ConditionFalse &&
		len(route.Status.Traffic) == 0 && !slices.ContainsFunc(route.Spec.Traffic, func(t servingv1.TrafficTarget) bool { return !followsLatest(t) })
	if routed.status == corev1.ConditionTrue && behind || routed.status == corev1.ConditionFalse && outdated {
		routed = unknown("TrafficNotMigrated", "Traffic has not moved to the latest revision yet.")
	}
	return configured, routed, nil
}

func (c *serviceController) syncConfiguration(ctx context.Context, service *servingv1.Service) (*servingv1.Configuration, *verdict, error) {
	config, err := loop.Find[servingv1.Configuration](ctx, c.client, service.Namespace, service.Name)
	if err != nil {
		return nil, nil, err
	}
	routes := service.Name
	if config == nil {
		config = &servingv1.Configuration{ObjectMeta: childMeta(service, "Service", service.Name)}
	} else if problem := notOurs(service, "Service", config, "Configuration", "NotOwned"); problem != nil {
		return nil, problem, nil
	} else if listed := config.Annotations[servingv1.RoutesAnnotation]; listed != "" {
		routes = listed
	}
	stored := config.DeepCopy()
	config.Labels = merged(service.Labels, map[string]string{servingv1.ServiceLabel: service.Name, servingv1.ServiceUIDLabel: string(service.UID)})
	config.Annotations = merged(service.Annotations, map[string]string{servingv1.RoutesAnnotation: routes},
		corev1.LastAppliedConfigAnnotation, servingv1.RolloutDurationAnnotation, servingv1.RolloutDurationCamelAnnotation)
	config.Spec = *service.Spec.ConfigurationSpec.DeepCopy()
	return config, nil, c.store(ctx, service, stored, config, "Configuration")
}

func (c *serviceController) syncRoute(ctx context.Context, service *servingv1.Service) (*servingv1.Route, *verdict, error) {
	route, err := loop.Find[servingv1.Route](ctx, c.client, service.Namespace, service.Name)
	if err != nil {
		return nil, nil, err
	}
	if route == nil {
		route = &servingv1.Route{ObjectMeta: childMeta(service, "Service", service.Name)}
	} else if problem := notOurs(service, "Service", route, "Route", "NotOwned"); problem != nil {
		return nil, problem, nil
	}
	stored := route.DeepCopy()
	route.Labels = merged(service.Labels, map[string]string{servingv1.ServiceLabel: service.Name})
	route.Annotations = merged(service.Annotations, nil, corev1.LastAppliedConfigAnnotation)
	route.Spec = *service.Spec.RouteSpec.DeepCopy()
	if len(route.Spec.Traffic) == 0 { // it was stored while there was no webhook to default it
		route.Spec.Traffic = []trafficTarget{{Percent: new(int64(100)), LatestRevision: new(true)}}
	}
	for i := range route.Spec.Traffic {
		if target := &route.Spec.Traffic[i]; target.RevisionName == "" {
			target.ConfigurationName = service.Name
		}
	}
	return route, nil, c.store(ctx, service, stored, route, "Route")
}
