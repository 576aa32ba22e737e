package serving

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
)

// coreService merges the Route's metadata into what is there, so that a label that the user has
// put on the core Service stays.
func (c *routeController) coreService(ctx context.Context, route *servingv1.Route, name string, write bool) (*corev1.Service, *verdict, error) {
	service, err := loop.Find[corev1.Service](ctx, c.client, route.Namespace, name)
	if err != nil {
		return nil, nil, err
	}
	if service == nil {
		service = &corev1.Service{ObjectMeta: childMeta(route, routeKind, name)}
	} else if problem := notOurs(route, routeKind, service, "core Service", "NotOwned"); problem != nil {
		return nil, problem, nil
	}
	if !write {
		return service, nil, nil
	}
	// Knative's leads to its ingress, by name or without an address. The second kind cannot be changed.
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		if err := c.client.Delete(ctx, service, client.Preconditions{UID: &service.UID}); client.IgnoreNotFound(err) != nil {
			return nil, nil, err
		}
		service.UID, service.ResourceVersion, service.Spec = "", "", corev1.ServiceSpec{}
	}
	stored := service.DeepCopy()
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		service.Spec = corev1.ServiceSpec{}
	}
	if ports := c.corePorts(route); !slices.EqualFunc(ports, service.Spec.Ports, func(a, b corev1.ServicePort) bool { return a.Port == b.Port }) {
		service.Spec.Ports = ports
	}
	service.Labels = merged(service.Labels, merged(route.Labels, map[string]string{servingv1.RouteLabel: route.Name}, servingv1.VisibilityLabel))
	service.Annotations = merged(service.Annotations, route.Annotations, corev1.LastAppliedConfigAnnotation)
	return service, nil, c.store(ctx, route, stored, service, "core Service")
}

// dropCoreServices deletes those of tags that are gone.
func (c *routeController) dropCoreServices(ctx context.Context, route *servingv1.Route, keep []entrance) error {
	var services corev1.ServiceList
	if err := c.indexed(ctx, &services, route.Namespace, byOwner, string(route.UID)); err != nil {
		return err
	}
	for i := range services.Items {
		service := &services.Items[i]
		if service.Name == route.Name || slices.ContainsFunc(keep, func(e entrance) bool { return e.name == service.Name }) {
			continue
		}
		if err := c.client.Delete(ctx, service.DeepCopy(), client.Preconditions{UID: &service.UID}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// corePorts are those of a Route's core Service. On one machine the gateway answers on every port, but
// a cluster forwards only these: so a function has Kubeless's too.
func (c *Controllers) corePorts(route *servingv1.Route) []corev1.ServicePort {
	numbers := []int32{80}
	if c.Settings().Cluster != nil && route.Labels[functions.CreatedByLabel] == functions.CreatedBy {
		numbers = append(numbers, 8080)
		if own, err := strconv.ParseUint(route.Annotations[functions.ServicePortAnnotation], 10, 16); err == nil && own > 0 && !slices.Contains(numbers, int32(own)) {
			numbers = append(numbers, int32(own))
		}
	}
	ports := make([]corev1.ServicePort, len(numbers))
	for i, number := range numbers {
		ports[i] = corev1.ServicePort{Name: "http-" + strconv.Itoa(int(number)), Protocol: corev1.ProtocolTCP, Port: number, TargetPort: intstr.FromInt32(number)}
	}
	ports[0].Name = "http"
	return ports
}
