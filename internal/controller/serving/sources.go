package serving

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/workload"
)

// sources reads Secrets and ConfigMaps from the cache, so that a start asks nothing of the API.
type sources struct{ cache client.Reader }

func (s sources) Secret(namespace, name string) *corev1.Secret {
	secret, _ := find[corev1.Secret](context.Background(), s.cache, namespace, name)
	return secret
}

func (s sources) ConfigMap(namespace, name string) *corev1.ConfigMap {
	configMap, _ := find[corev1.ConfigMap](context.Background(), s.cache, namespace, name)
	return configMap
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
		CreateFunc: func(ctx context.Context, e event.CreateEvent, _ queue) {
			if !e.IsInInitialList {
				changed(ctx, e.Object)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, _ queue) {
			if e.ObjectOld.GetResourceVersion() != e.ObjectNew.GetResourceVersion() {
				changed(ctx, e.ObjectNew)
			}
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, _ queue) { changed(ctx, e.Object) },
	}
}
