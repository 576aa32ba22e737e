package install

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// ErrNotKubernetes is what Connect says of the API that `rouse up` embeds.
var ErrNotKubernetes = errors.New("it has no apps/v1, so it is the server of `rouse up`, which needs no install; choose a Kubernetes cluster with --kubeconfig or --context")

// oldest is the first Kubernetes that has a preStop sleep without a feature gate.
var oldest = version.MajorMinor(1, 30)

// Cluster is a Kubernetes cluster, with or without the platform.
type Cluster struct {
	api dynamic.Interface
	say func(format string, args ...any) // a line of progress
}

// Connect checks that config names a cluster that can run the platform.
func Connect(ctx context.Context, config *rest.Config, say func(format string, args ...any)) (*Cluster, error) {
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	if err := kinds.RESTClient().Get().AbsPath("/apis/apps/v1").Do(ctx).Error(); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("cannot use %s: %w", config.Host, ErrNotKubernetes)
	} else if err != nil {
		return nil, err
	}
	info, err := kinds.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, err
	}
	if v, err := version.ParseGeneric(info.GitVersion); err == nil && v.LessThan(oldest) {
		return nil, fmt.Errorf("%s runs Kubernetes %s; upgrade it to %s or later", config.Host, info.GitVersion, oldest)
	}
	api, err := dynamic.NewForConfig(config)
	return &Cluster{api: api, say: say}, err
}

// resources stands in for discovery, which fails in part whenever the controller is not running.
var resources = func() map[string]schema.GroupVersionResource {
	table := map[string]schema.GroupVersionResource{}
	for apiVersion, kinds := range map[string]string{
		"v1":                              "Namespace ServiceAccount Service ConfigMap Secret PersistentVolumeClaim Pod Node",
		"storage.k8s.io/v1":               "StorageClass",
		"apps/v1":                         "Deployment StatefulSet",
		"batch/v1":                        "CronJob",
		"policy/v1":                       "PodDisruptionBudget",
		"rbac.authorization.k8s.io/v1":    "Role RoleBinding ClusterRole ClusterRoleBinding",
		"admissionregistration.k8s.io/v1": "MutatingWebhookConfiguration ValidatingWebhookConfiguration",
		"apiextensions.k8s.io/v1":         "CustomResourceDefinition",
		"apiregistration.k8s.io/v1":       "APIService",
		"coordination.k8s.io/v1":          "Lease",
		"discovery.k8s.io/v1":             "EndpointSlice",
		"networking.k8s.io/v1":            "Ingress",
		"gateway.networking.k8s.io/v1":    "HTTPRoute",
		"cert-manager.io/v1":              "Certificate",
		"operator.knative.dev/v1beta1":    "KnativeServing KnativeEventing",
	} {
		for kind := range strings.FieldsSeq(kinds) {
			plural := strings.ToLower(kind) + "s"
			if strings.HasSuffix(kind, "s") {
				plural = strings.ToLower(kind) + "es"
			}
			table[kind] = schema.FromAPIVersionAndKind(apiVersion, kind).GroupVersion().WithResource(plural)
		}
	}
	return table
}()

// in returns the objects of a kind in a namespace, or in all of them for "".
func (c *Cluster) in(kind, namespace string) dynamic.ResourceInterface {
	return c.api.Resource(resources[kind]).Namespace(namespace)
}

// get returns nil for an object that does not exist.
func get[T any](ctx context.Context, from dynamic.ResourceInterface, name string) (*T, error) {
	obj, err := from.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed)
}

func list[T any](ctx context.Context, from dynamic.ResourceInterface, options metav1.ListOptions) ([]T, error) {
	found, err := from.List(ctx, options)
	if err != nil {
		return nil, err
	}
	typed := make([]T, len(found.Items))
	for i, obj := range found.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &typed[i]); err != nil {
			return nil, err
		}
	}
	return typed, nil
}

func labelled(selector string) metav1.ListOptions { return metav1.ListOptions{LabelSelector: selector} }

// podsOf selects the Pods of one of the platform's parts.
func podsOf(part string) metav1.ListOptions {
	return labelled(nameLabel + "=rouse," + componentLabel + "=" + strings.TrimPrefix(part, "rouse-"))
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// title names an object as kubectl takes it.
func title(kind, name string) string { return strings.ToLower(kind) + "/" + name }
