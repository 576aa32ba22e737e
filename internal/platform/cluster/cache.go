package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discovery "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rouse.dev/rouse/internal/backend/kube"
	"rouse.dev/rouse/internal/controller/endpoints"
	"rouse.dev/rouse/internal/httptrigger"
	"rouse.dev/rouse/internal/settings"
	"rouse.dev/rouse/internal/webhook"
)

// cacheOptions keeps only what Rouse reads, as newPodInformer does: most of a cluster's objects are others'.
func cacheOptions() cache.Options {
	return cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Secret{}:           {Transform: outline},
			&corev1.ConfigMap{}:        {Transform: outline},
			&discovery.EndpointSlice{}: {Label: labels.SelectorFromSet(labels.Set{kube.ManagedLabel: kube.Managed})},
		},
	}
}

var readKeys = []string{corev1.TLSCertKey, corev1.TLSPrivateKeyKey, corev1.DockerConfigJsonKey, corev1.DockerConfigKey, httptrigger.AuthKey}

// outline keeps every key, by which a missing one is found before a Pod is made.
func outline(obj any) (any, error) {
	switch o := obj.(type) {
	case *corev1.Secret:
		o.ManagedFields, o.Annotations = nil, nil
		for key := range o.Data {
			if !slices.Contains(readKeys, key) {
				o.Data[key] = nil
			}
		}
	case *corev1.ConfigMap:
		o.ManagedFields, o.Annotations = nil, nil
		if o.Namespace == settings.Namespace || o.Namespace == webhook.TrustNamespace && o.Name == webhook.TrustConfigMap {
			break
		}
		for key := range o.Data {
			o.Data[key] = ""
		}
		for key := range o.BinaryData {
			o.BinaryData[key] = nil
		}
	}
	return obj, nil
}

func newPodInformer(from kubernetes.Interface) (toolscache.SharedIndexInformer, error) {
	source := toolscache.NewListWatchFromClient(from.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, fields.Everything())
	informer := toolscache.NewSharedIndexInformer(source, &corev1.Pod{}, 0, toolscache.Indexers{})
	return informer, informer.SetTransform(func(obj any) (any, error) {
		pod, ok := obj.(*corev1.Pod)
		if !ok {
			return obj, nil
		}
		if !kube.IsInstance(pod) {
			return endpoints.Outline(pod), nil
		}
		pod.ManagedFields = nil
		return pod, nil
	})
}
