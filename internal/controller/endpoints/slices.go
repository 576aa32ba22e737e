package endpoints

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	discovery "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend/kube"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/hub"
	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/names"
)

// A gateway that comes or goes changes every slice, and every node's proxy hears of each. So at most
// this many are rewritten in a second.
const updateRate = 100

// Slices is the controller of the EndpointSlices.
type Slices struct {
	client  client.Client
	hub     *hub.Hub
	trigger loop.Trigger
	updates *rate.Limiter
	// Synced reports whether the hub knows which gateways are listed.
	Synced cache.InformerSynced

	mu     sync.Mutex
	listed map[string]int // how many slices have each address
}

// SetupSlices adds the controller to mgr, whose cache must hold only Rouse's slices. It does nothing
// until open is closed.
func SetupSlices(ctx context.Context, mgr manager.Manager, to *hub.Hub, open <-chan struct{}) (*Slices, error) {
	s := &Slices{client: mgr.GetClient(), hub: to, updates: rate.NewLimiter(updateRate, updateRate), listed: map[string]int{}}
	informer, err := mgr.GetCache().GetInformer(ctx, &discovery.EndpointSlice{})
	if err != nil {
		return nil, err
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { s.count(nil, obj) }, UpdateFunc: s.count, DeleteFunc: func(obj any) { s.count(obj, nil) },
	})
	if err != nil {
		return nil, err
	}
	s.Synced = registration.HasSynced
	return s, loop.For(mgr, &corev1.Service{}, "endpoints").Owns(&discovery.EndpointSlice{}).WatchesRawSource(&s.trigger).Complete(loop.After(open, s.reconcile))
}

// GatewaysChanged has every slice looked at.
func (s *Slices) GatewaysChanged() { s.trigger.LookAtAll(s.client, &corev1.ServiceList{}) }

// count lets a stopping gateway know when nothing leads to it any more.
func (s *Slices) count(before, after any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	add := func(obj any, n int) {
		if lost, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = lost.Obj
		}
		if slice, ok := obj.(*discovery.EndpointSlice); ok {
			for _, endpoint := range slice.Endpoints {
				for _, address := range endpoint.Addresses {
					s.listed[address] += n
				}
			}
		}
	}
	add(before, -1)
	add(after, 1)
	maps.DeleteFunc(s.listed, func(_ string, n int) bool { return n <= 0 })
	s.hub.ChangeCluster(func(c *link.Cluster) { c.Listed = slices.Sorted(maps.Keys(s.listed)) })
}

func (s *Slices) reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	service, err := loop.Find[corev1.Service](ctx, s.client, req.Namespace, req.Name)
	if service == nil || service.DeletionTimestamp != nil {
		return result, err
	}
	stored, err := loop.Find[discovery.EndpointSlice](ctx, s.client, req.Namespace, sliceName(service))
	if err != nil {
		return result, err
	}
	if !leadsToGateways(service) || len(service.Spec.Ports) == 0 {
		if stored != nil { // or it would keep addresses that pass to other Pods
			err = s.client.Delete(ctx, stored)
		}
		return result, err
	}
	want := s.sliceFor(service)
	switch {
	case stored == nil:
		return result, s.client.Create(ctx, want)
	case equality.Semantic.DeepEqual([]any{stored.Endpoints, stored.Ports, stored.OwnerReferences}, []any{want.Endpoints, want.Ports, want.OwnerReferences}):
		return result, nil
	}
	if err := s.updates.Wait(ctx); err != nil {
		return result, err
	}
	want = s.sliceFor(service)
	want.ResourceVersion = stored.ResourceVersion
	return result, s.client.Update(ctx, want)
}

func leadsToGateways(service *corev1.Service) bool {
	owner := metav1.GetControllerOfNoCopy(service)
	return owner != nil && (owner.Kind == "Route" && owner.APIVersion == servingv1.GroupVersion.String() ||
		owner.Kind == "Broker" && owner.APIVersion == eventingv1.GroupVersion.String() && len(service.Spec.Selector) == 0)
}

func sliceName(service *corev1.Service) string { return names.Child(service.Name, "-rouse") }

func (s *Slices) sliceFor(service *corev1.Service) *discovery.EndpointSlice {
	slice := &discovery.EndpointSlice{AddressType: discovery.AddressTypeIPv4, ObjectMeta: metav1.ObjectMeta{
		Namespace: service.Namespace, Name: sliceName(service),
		Labels:          map[string]string{discovery.LabelServiceName: service.Name, discovery.LabelManagedBy: "rouse.dev", kube.ManagedLabel: kube.Managed},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID, Controller: new(true)}},
	}}
	if strings.Contains(service.Spec.ClusterIP, ":") {
		slice.AddressType = discovery.AddressTypeIPv6
	}
	for _, port := range service.Spec.Ports {
		slice.Ports = append(slice.Ports, discovery.EndpointPort{Name: new(port.Name), Protocol: new(port.Protocol), Port: new(int32(link.LocalPort))})
	}
	for _, address := range s.hub.Gateways() {
		slice.Endpoints = append(slice.Endpoints, discovery.Endpoint{Addresses: []string{address}, Conditions: discovery.EndpointConditions{Ready: new(true)}})
	}
	return slice
}
