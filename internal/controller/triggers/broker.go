package triggers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/trigger"
)

// A Broker that is not ready is looked at again after brokerRetry, and on a cluster any after brokerCheck,
// since the storage may have been emptied there.
const brokerRetry, brokerCheck = 2 * time.Second, 20 * time.Second

// brokerController gives each Broker its queue and its address.
type brokerController struct {
	*Controllers
	loop.Trigger
	needs needs
}

func (c *brokerController) setup(mgr manager.Manager) error {
	c.Serving.BrokerChanged = func(key client.ObjectKey) { c.LookAgain(key, 0) }
	return c.needs.watch(loop.For(mgr, &eventingv1.Broker{}, "triggers-broker")).Owns(&corev1.Service{}).
		WatchesRawSource(&c.Trigger).Complete(loop.After(c.open, c.reconcile))
}

func (c *brokerController) reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	c.needs.forget(req.NamespacedName)
	broker, err := loop.Find[eventingv1.Broker](ctx, c.client, req.Namespace, req.Name)
	if err != nil {
		return result, err
	}
	if broker == nil || broker.DeletionTimestamp != nil {
		c.Serving.WithdrawBroker(req.NamespacedName)
		if c.sweeper.soon(); broker != nil {
			err = loop.ReleaseFunc(ctx, c.client, broker, trigger.IsInheritedFinalizer)
		}
		return result, err
	}
	status, stored := &broker.Status, broker.Status.DeepCopy()
	env := &env{Controllers: c.Controllers, ctx: ctx, obj: broker, needs: &c.needs}
	if _, err = env.Policy(broker.Spec.Delivery, 1); env.passing != nil {
		return result, env.passing
	}
	status.Set(env.resolved(err))
	readers, err := c.readersOf(ctx, broker)
	if err != nil {
		return result, err
	}
	storage := servingv1.Condition{Type: eventingv1.ConditionStorageReady, Status: corev1.ConditionTrue}
	if err := c.Store.Broker(string(broker.UID)).Open(ctx, readers...); err != nil {
		storage.Status, storage.Reason, storage.Message = corev1.ConditionFalse, "StorageFailing", sentence(err.Error())
	}
	status.Set(storage)
	if err := c.Serving.ExposeBroker(ctx, broker); err != nil {
		return result, err
	}
	status.ObservedGeneration, status.DeadLetterSinkURI = broker.Generation, env.deadLetterSink
	status.Summarize(eventingv1.ConditionStorageReady, eventingv1.ConditionAddressable, eventingv1.ConditionResolved)
	if result.RequeueAfter = env.again; storage.Status != corev1.ConditionTrue || status.Condition(eventingv1.ConditionAddressable).Status != corev1.ConditionTrue {
		result.RequeueAfter = brokerRetry
	} else if c.Settings().Cluster != nil {
		result.RequeueAfter = brokerCheck
	}
	if equality.Semantic.DeepEqual(stored, status) {
		return result, nil
	}
	return result, c.client.Status().Update(ctx, broker)
}

func (c *brokerController) readersOf(ctx context.Context, broker *eventingv1.Broker) (uids []string, err error) {
	var triggers eventingv1.TriggerList
	err = c.client.List(ctx, &triggers, client.InNamespace(broker.Namespace), client.UnsafeDisableDeepCopy)
	for i := range triggers.Items {
		if t := &triggers.Items[i]; t.Spec.Broker == broker.Name && t.DeletionTimestamp == nil {
			uids = append(uids, string(t.UID))
		}
	}
	return uids, err
}
