package triggers

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/trigger"
)

// kindController runs the triggers of one kind, and writes their statuses.
type kindController struct {
	*Controllers
	loop.Trigger
	kind  trigger.Kind
	name  string
	needs needs

	mu   sync.Mutex
	runs map[client.ObjectKey]*run // each is used by the reconcile that has its trigger
}

// A run is what this process knows of one trigger.
type run struct {
	uid     types.UID
	secrets map[string]*corev1.Secret
	// judged says that the status no longer is an earlier process's.
	judged bool
}

func setupKind(mgr manager.Manager, all *Controllers, kind trigger.Kind) error {
	gvk, err := mgr.GetClient().GroupVersionKindFor(kind.Object)
	if err != nil {
		return err
	}
	c := &kindController{Controllers: all, kind: kind, name: strings.ToLower(gvk.Kind), runs: map[client.ObjectKey]*run{}}
	all.kinds[c.name] = c
	// Under load the lag has always moved, so each write of a status would lead to the next.
	exceptStatus := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, own := e.ObjectOld.(trigger.Object)
		return !own || before.GetUID() != e.ObjectNew.GetUID() || before.GetGeneration() != e.ObjectNew.GetGeneration() ||
			!maps.Equal(before.GetAnnotations(), e.ObjectNew.GetAnnotations())
	}}
	return c.needs.watch(loop.For(mgr, kind.Object, "triggers-"+c.name)).WithEventFilter(exceptStatus).
		WatchesRawSource(&c.Trigger).Complete(loop.After(c.open, c.reconcile))
}

// runOf takes "" for a trigger that is gone.
func (c *kindController) runOf(owner delivery.Owner, key client.ObjectKey, uid types.UID) *run {
	c.mu.Lock()
	defer c.mu.Unlock()
	if earlier := c.runs[key]; earlier != nil && earlier.uid != uid {
		delete(c.runs, key)
		c.Engine.Set(owner, nil)
		c.sweeper.soon()
	}
	if c.runs[key] == nil && uid != "" {
		c.runs[key] = &run{uid: uid}
	}
	return c.runs[key]
}

func (c *kindController) reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	owner, obj := delivery.Owner{Kind: c.name, Namespace: req.Namespace, Name: req.Name}, c.kind.Object.DeepCopyObject().(trigger.Object)
	c.needs.forget(req.NamespacedName)
	if err = c.client.Get(ctx, req.NamespacedName, obj); client.IgnoreNotFound(err) != nil {
		return result, err
	}
	if err != nil || obj.GetDeletionTimestamp() != nil {
		c.runOf(owner, req.NamespacedName, "")
		return result, loop.ReleaseFunc(ctx, c.client, obj, trigger.IsInheritedFinalizer)
	}
	run, stored := c.runOf(owner, req.NamespacedName, obj.GetUID()), obj.DeepCopyObject().(trigger.Object)
	env := &env{Controllers: c.Controllers, ctx: ctx, obj: obj, needs: &c.needs, known: run.secrets, secrets: map[string]*corev1.Secret{}}
	var feeds []delivery.Feed
	if _, err = c.kind.Check(obj); err == nil { // it may have been stored by another platform
		feeds, err = c.kind.Plan(obj, env)
	}
	if env.passing != nil {
		return result, env.passing
	}
	if run.secrets = env.secrets; err != nil {
		feeds = nil
	}
	if err := c.set(ctx, owner, feeds); err != nil {
		return result, err
	}

	status, now := obj.DeliveryStatus(), c.Engine.Status(owner)
	run.judged = run.judged || now.Reading || now.Failure != nil || status.ObservedGeneration != obj.GetGeneration()
	if run.judged || len(status.Conditions) == 0 { // so that a restart writes nothing
		report(status, now, len(feeds))
	}
	status.ObservedGeneration, status.DeadLetterSinkURI = obj.GetGeneration(), env.deadLetterSink
	status.Set(env.resolved(err))
	status.Summarize(eventingv1.ConditionResolved, eventingv1.ConditionReading)
	if result.RequeueAfter = env.again; !equality.Semantic.DeepEqual(stored, obj) {
		if err := c.client.Status().Update(ctx, obj); err != nil {
			return result, err
		}
		result.RequeueAfter = statusPace // a look before the cache has this write could miss a change back
	}
	return result, c.adopt(ctx, env, obj)
}

func report(status *eventingv1.DeliveryStatus, now delivery.Status, feeds int) {
	reading := servingv1.Condition{Type: eventingv1.ConditionReading, Status: corev1.ConditionUnknown, Reason: "Starting"}
	switch {
	case feeds == 0:
		reading.Reason = "NotResolved"
	case now.Failure != nil:
		reading.Status, reading.Reason, reading.Message = corev1.ConditionFalse, "SourceFailing", sentence(now.Failure.Error())
	case now.Reading:
		reading.Status, reading.Reason = corev1.ConditionTrue, ""
	}
	status.Set(reading)
	if status.Lag = now.Lag; now.LastError != "" {
		status.LastError, status.LastErrorTime = now.LastError, new(metav1.NewTime(now.LastErrorTime).Rfc3339Copy())
	}
}

// adopt has a trigger go with the Function that it names, once that exists.
func (c *kindController) adopt(ctx context.Context, env *env, obj trigger.Object) error {
	if c.kind.Function == nil {
		return nil
	}
	name := c.kind.Function(obj)
	fn, before := env.find(functionKind, obj.GetNamespace(), name), obj.GetOwnerReferences()
	owners := slices.DeleteFunc(slices.Clone(before), func(o metav1.OwnerReference) bool {
		return o.Kind == functionKind.Kind && o.APIVersion == functions.GroupVersion.String() && (o.Name != name || fn != nil && o.UID != fn.GetUID())
	})
	if fn != nil && !slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return o.UID == fn.GetUID() }) {
		// The cache may still have one that was deleted before the trigger came.
		live, err := loop.Find[functions.Function](ctx, c.live, obj.GetNamespace(), name)
		if err != nil {
			return err
		}
		if live != nil && live.DeletionTimestamp == nil {
			owners = append(owners, metav1.OwnerReference{APIVersion: functions.GroupVersion.String(), Kind: functionKind.Kind, Name: name, UID: live.UID})
		}
	}
	if equality.Semantic.DeepEqual(before, owners) {
		return nil
	}
	obj.SetOwnerReferences(owners)
	return c.client.Update(ctx, obj)
}
