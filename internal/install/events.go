package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// eventClaim and an ordinal name a volume of the event storage.
const eventClaim = "data-" + events + "-"

// ownStorage is what the cluster has of rouse-events.
type ownStorage struct {
	servers int32 // 0 if it has neither the StatefulSet nor a claim
	// claimTemplates are those of the StatefulSet, if there is one. The server lets nobody change them.
	claimTemplates any
}

func (c *Cluster) readOwnStorage(ctx context.Context) (own ownStorage, err error) {
	claims, err := c.eventClaims(ctx)
	if err != nil {
		return own, err
	}
	for _, claim := range claims {
		if own.servers = max(own.servers, 1); claim.Name != eventClaim+"0" {
			own.servers = 3
		}
	}
	live, err := c.in("StatefulSet", Namespace).Get(ctx, events, metav1.GetOptions{})
	if err != nil {
		return own, ignoreNotFound(err)
	}
	var set appsv1.StatefulSet
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &set); err != nil {
		return own, err
	}
	own.claimTemplates = child(live.Object, "spec")["volumeClaimTemplates"]
	for _, container := range set.Spec.Template.Spec.Containers {
		if n, _ := strconv.ParseInt(variable(container, serversVariable), 10, 32); n > 0 {
			own.servers = int32(n)
		}
	}
	return own, nil
}

// eventClaims goes by name, since one that the operator has made has no labels.
func (c *Cluster) eventClaims(ctx context.Context) ([]corev1.PersistentVolumeClaim, error) {
	claims, err := list[corev1.PersistentVolumeClaim](ctx, c.in("PersistentVolumeClaim", Namespace), metav1.ListOptions{})
	return slices.DeleteFunc(claims, func(claim corev1.PersistentVolumeClaim) bool { return !strings.HasPrefix(claim.Name, eventClaim) }), err
}

func (c choices) withStorage(o Options) (choices, error) {
	c.nats = ptr.Deref(o.NATS, c.nats)
	switch {
	case o.EventReplicas == nil:
	case c.nats != "":
		return c, fmt.Errorf("--event-replicas is for Rouse's own event storage, and %s takes its place; leave the flag out, or add --nats=", c.nats)
	case c.own.servers != 0 && c.own.servers != *o.EventReplicas:
		claims := eventClaim + "0"
		if c.own.servers > 1 {
			claims += " " + eventClaim + "1 " + eventClaim + "2"
		}
		return c, fmt.Errorf("nothing was changed: the event storage was made with --event-replicas %d, and would lose what it holds with %d. "+
			"To start afresh, with no waiting events, dead letters, results or checkpoints, run this and then the command again:\n"+
			"  kubectl -n %s delete --ignore-not-found statefulset %s && kubectl -n %[3]s delete pvc %[5]s", c.own.servers, *o.EventReplicas, Namespace, events, claims)
	default:
		c.own.servers = *o.EventReplicas
	}
	return c, nil
}

func (c choices) shapeOwnStorage(set *object) {
	spec := child(set.Object, "spec")
	if c.own.servers != 0 {
		spec["replicas"] = int64(c.own.servers)
		setVariable(set, serversVariable, strconv.Itoa(int(c.own.servers)))
	}
	if c.own.claimTemplates != nil {
		spec["volumeClaimTemplates"] = c.own.claimTemplates
	}
}

// dropOwnStorage removes the servers that an operator's NATS cluster has replaced, and leaves their volumes.
func (p *Plan) dropOwnStorage(ctx context.Context) error {
	if p.chosen.nats == "" {
		return nil
	}
	objects, err := buildBase()
	for _, obj := range objects {
		if obj.GetLabels()[componentLabel] == "events" {
			err = cmp.Or(err, ignoreNotFound(p.cluster.in(obj.GetKind(), Namespace).Delete(ctx, obj.GetName(), metav1.DeleteOptions{})))
		}
	}
	return err
}

// awaitOwnStorage only warns, since services and functions do without it.
func (p *Plan) awaitOwnStorage(ctx context.Context) {
	const lost = "Brokers, schedules, asynchronous calls and dead letters"
	c := p.cluster
	if p.chosen.nats != "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, eventsGrace)
	defer cancel()
	if claims, _ := c.eventClaims(ctx); slices.ContainsFunc(claims, lacksClass) {
		c.say("Warning: %s do not work yet, though services do: the claims of %s have no storage class. "+
			"Give the cluster a default one, or run this command again with --nats URL", lost, events)
	} else if lacking := c.poll(ctx, events, c.eventsRollout); lacking != "" {
		c.say("Warning: %s need most of the Pods of %s, which has not rolled out yet: %s", lost, events, lacking)
	} else {
		c.say("%s is ready", events)
	}
}

func (c *Cluster) eventsRollout(ctx context.Context) (string, error) {
	set, err := get[appsv1.StatefulSet](ctx, c.in("StatefulSet", Namespace), events)
	if err != nil || set == nil {
		return "its StatefulSet is gone", err
	}
	wanted, status := ptr.Deref(set.Spec.Replicas, 1), set.Status
	if status.ObservedGeneration >= set.Generation && status.UpdatedReplicas == wanted && status.ReadyReplicas == wanted {
		return "", nil
	}
	return c.troubleOf(ctx, events)
}
