package serving

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/workload"
)

// contentOf leaves out the metadata, a change to which must not cost a revision its frozen instance.
func contentOf(source client.Object) []any {
	if secret, ok := source.(*corev1.Secret); ok {
		return []any{secret.Type, secret.Data}
	}
	configMap := source.(*corev1.ConfigMap)
	return []any{configMap.Data, configMap.BinaryData}
}

// onSource tells the revisions that read a Secret or ConfigMap of each change to it.
func (c *revisionController) onSource(kind string) handler.EventHandler {
	changed := func(ctx context.Context, obj client.Object) {
		var readers servingv1.RevisionList
		_ = c.indexed(ctx, &readers, obj.GetNamespace(), bySource, workload.Reference{Kind: kind, Name: obj.GetName()}.String())
		for i := range readers.Items {
			key := client.ObjectKeyFromObject(&readers.Items[i])
			if run := c.find(key); run != nil {
				run.launcher.Refresh()
			} else {
				c.pins.retry(key)
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, _ loop.Queue) {
			if !e.IsInInitialList {
				changed(ctx, e.Object)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, _ loop.Queue) {
			if !same(contentOf(e.ObjectOld), contentOf(e.ObjectNew)) {
				changed(ctx, e.ObjectNew)
			}
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, _ loop.Queue) { changed(ctx, e.Object) },
	}
}
