package triggers

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
)

var (
	functionKind    = schema.GroupKind{Group: functions.GroupName, Kind: "Function"}
	serviceKind     = schema.GroupKind{Group: servingv1.GroupName, Kind: "Service"}
	routeKind       = schema.GroupKind{Group: servingv1.GroupName, Kind: "Route"}
	brokerKind      = schema.GroupKind{Group: eventingv1.GroupName, Kind: "Broker"}
	coreServiceKind = schema.GroupKind{Kind: "Service"}
	secretKind      = schema.GroupKind{Kind: "Secret"}
)

// cached are the kinds that a trigger may need, and whose changes it hears of.
var cached = map[schema.GroupKind]client.Object{
	functionKind: &functions.Function{}, serviceKind: &servingv1.Service{}, routeKind: &servingv1.Route{},
	brokerKind: &eventingv1.Broker{}, coreServiceKind: &corev1.Service{}, secretKind: &corev1.Secret{},
}

// A need is an object that a plan has asked for, or with no name all of a kind in a namespace.
type need struct {
	kind schema.GroupKind
	client.ObjectKey
}

// needs knows whom a change concerns. It is bounded by the triggers of one kind, and their specs.
type needs struct {
	mu    sync.Mutex
	whose map[need]map[client.ObjectKey]bool
	of    map[client.ObjectKey]map[need]bool
}

func (n *needs) watch(b *builder.Builder) *builder.Builder {
	n.whose, n.of = map[need]map[client.ObjectKey]bool{}, map[client.ObjectKey]map[need]bool{}
	for kind, obj := range cached {
		b = b.Watches(obj, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, changed client.Object) (requests []reconcile.Request) {
			n.mu.Lock()
			defer n.mu.Unlock()
			for _, name := range []string{changed.GetName(), ""} {
				for key := range n.whose[need{kind, client.ObjectKey{Namespace: changed.GetNamespace(), Name: name}}] {
					requests = append(requests, reconcile.Request{NamespacedName: key})
				}
			}
			return requests
		}))
	}
	return b
}

// add must come before the read, or a change between the two would be missed.
func (n *needs) add(key client.ObjectKey, what need) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.whose[what] == nil {
		n.whose[what] = map[client.ObjectKey]bool{}
	}
	if n.of[key] == nil {
		n.of[key] = map[need]bool{}
	}
	n.whose[what][key], n.of[key][what] = true, true
}

// forget comes at the start of each reconcile, which then reads all that it needs anew.
func (n *needs) forget(key client.ObjectKey) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for what := range n.of[key] {
		if delete(n.whose[what], key); len(n.whose[what]) == 0 {
			delete(n.whose, what)
		}
	}
	delete(n.of, key)
}
