// Package endpoints keeps track of a cluster's addresses: which Pod has each, which are the gateways',
// and the EndpointSlices that lead the core Service of every Route and Broker to those.
package endpoints

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"rouse.dev/rouse/internal/hub"
	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/settings"
)

// Pods tells the hub of the callers and of the gateways. Its maps are bounded by the cluster's Pods.
type Pods struct {
	store    cache.Store
	hub      *hub.Hub
	settings func() *settings.Settings
	changed  func()

	mu        sync.Mutex
	addresses map[types.NamespacedName]string
	holders   map[string]types.NamespacedName // the last Pod to get each address
	gateways  map[string]string               // the addresses of the ready ones, by name
}

// Outline strips a Pod to what Pods reads.
func Outline(pod *corev1.Pod) *corev1.Pod {
	outline := &corev1.Pod{
		Spec:   corev1.PodSpec{HostNetwork: pod.Spec.HostNetwork, ServiceAccountName: pod.Spec.ServiceAccountName},
		Status: corev1.PodStatus{Phase: pod.Status.Phase, PodIP: pod.Status.PodIP},
	}
	outline.Namespace, outline.Name, outline.UID, outline.ResourceVersion = pod.Namespace, pod.Name, pod.UID, pod.ResourceVersion
	outline.Labels, outline.DeletionTimestamp = pod.Labels, pod.DeletionTimestamp
	if componentOf(pod) != "" {
		outline.Status.Conditions = pod.Status.Conditions
	}
	return outline
}

// componentOf is empty unless the Pod is one of the platform's.
func componentOf(pod *corev1.Pod) string {
	if pod.Namespace != settings.Namespace || pod.Labels["app.kubernetes.io/name"] != "rouse" {
		return ""
	}
	return pod.Labels["app.kubernetes.io/component"]
}

// WatchStore calls changed at each change in a Pod of the functions' store, after which it may hold other code.
func WatchStore(informer cache.SharedIndexInformer, changed func()) error {
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, obj any) {
		if componentOf(obj.(*corev1.Pod)) == "store" {
			changed()
		}
	}})
	return err
}

// WatchPods calls changed when the set of ready gateways has changed. The hub has all that the informer has
// once synced says so.
func WatchPods(informer cache.SharedIndexInformer, to *hub.Hub, current func() *settings.Settings, changed func()) (p *Pods, synced cache.InformerSynced, err error) {
	p = &Pods{
		store: informer.GetStore(), hub: to, settings: current, changed: changed,
		addresses: map[types.NamespacedName]string{}, holders: map[string]types.NamespacedName{}, gateways: map[string]string{},
	}
	look := func(obj any) {
		name, _ := cache.DeletionHandlingObjectToName(obj)
		p.Locate(name.AsNamespacedName(), "")
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: look, UpdateFunc: func(_, obj any) { look(obj) }, DeleteFunc: look})
	if err != nil {
		return nil, nil, err
	}
	return p, registration.HasSynced, nil
}

// SettingsChanged finds the proxies anew.
func (p *Pods) SettingsChanged() {
	for _, obj := range p.store.List() {
		pod := obj.(*corev1.Pod)
		p.Locate(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, "")
	}
	p.hub.ChangeCluster(func(c *link.Cluster) { c.Proxies = p.settings().Cluster.ProxyAddresses })
}

// Locate takes in what the cache has of a Pod. An address stands in until its status has one, but
// takes none from another Pod.
func (p *Pods) Locate(name types.NamespacedName, claimed string) {
	cluster := p.settings().Cluster
	p.mu.Lock()
	defer p.mu.Unlock()
	obj, _, _ := p.store.GetByKey(name.String())
	pod, _ := obj.(*corev1.Pod)
	was := p.addresses[name]
	address := was
	switch _, held := p.holders[claimed]; {
	case pod == nil || pod.Spec.HostNetwork || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		address = ""
	case pod.Status.PodIP != "":
		address = pod.Status.PodIP
	case claimed != "" && !held:
		address = claimed
	}
	if address != was && p.holders[was] == name {
		delete(p.holders, was)
		p.hub.SetCaller(was, nil)
	}
	if delete(p.addresses, name); address != "" {
		if _, held := p.holders[address]; address != was || !held {
			p.holders[address] = name
		}
		if p.addresses[name] = address; p.holders[address] == name {
			p.hub.SetCaller(address, &link.Caller{Namespace: name.Namespace, Account: pod.Spec.ServiceAccountName, Proxy: cluster.IsProxy(name.Namespace, pod.Labels)})
		}
	}
	if name.Namespace == settings.Namespace {
		p.noteGateway(name.Name, pod)
	}
}

func (p *Pods) noteGateway(name string, pod *corev1.Pod) {
	var address string
	if pod != nil && componentOf(pod) == "gateway" && pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	}) {
		address = pod.Status.PodIP
	}
	if p.gateways[name] == address {
		return
	}
	if p.gateways[name] = address; address == "" {
		delete(p.gateways, name)
	}
	p.hub.ChangeCluster(func(c *link.Cluster) { c.Gateways = slices.Compact(slices.Sorted(maps.Values(p.gateways))) })
	p.changed()
}
