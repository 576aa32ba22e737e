package ingress

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/backend/kube"
	"rouse.dev/rouse/internal/settings"
)

// The kinds are handled without their types. All but the first are add-ons that a cluster may lack.
var (
	ingressKind     = schema.GroupVersionKind{Group: "networking.k8s.io", Version: "v1", Kind: "Ingress"}
	routeKind       = schema.GroupVersionKind{Group: "gateway.networking.k8s.io", Version: "v1", Kind: "HTTPRoute"}
	certificateKind = schema.GroupVersionKind{Group: "cert-manager.io", Version: "v1", Kind: "Certificate"}
	challengeKind   = schema.GroupVersionKind{Group: "acme.cert-manager.io", Version: "v1", Kind: "Challenge"}
)

var errNoKind = errors.New("install its CRD, or take back the setting that asks for it")

// An object is a spec, or a part of one.
type object = map[string]any

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:10])
}

func empty(kind schema.GroupVersionKind) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	return obj
}

// watch begins to follow a kind, unless it does.
func (c *Controller) watch(ctx context.Context, kind schema.GroupVersionKind) error {
	c.watching.Lock()
	defer c.watching.Unlock()
	if c.watched[kind] {
		return nil
	}
	informer, err := c.cache.GetInformer(ctx, empty(kind))
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("the cluster has no kind %s of %s: %w", kind.Kind, kind.GroupVersion(), errNoKind)
	} else if err != nil {
		return err
	}
	changed := func(obj any) {
		if name, _ := cache.DeletionHandlingObjectToName(obj); kind == challengeKind {
			c.readChallenges()
		} else {
			c.look(name.Name)
		}
	}
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, obj any) { changed(obj) }, DeleteFunc: changed})
	c.watched[kind] = err == nil
	return err
}

// find returns nil if there is none, or if the kind is not followed.
func (c *Controller) find(ctx context.Context, kind schema.GroupVersionKind, name string) (*unstructured.Unstructured, error) {
	c.watching.Lock()
	watched := c.watched[kind]
	c.watching.Unlock()
	if !watched {
		return nil, nil
	}
	obj := empty(kind)
	if err := c.cache.Get(ctx, client.ObjectKey{Namespace: settings.Namespace, Name: name}, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

// keep gives an object its spec and returns it, or removes it if the spec is nil. It is applied, so
// what an operator adds stays. An object that the operator has made under the name is left alone.
func (c *Controller) keep(ctx context.Context, kind schema.GroupVersionKind, name string, spec object) (*unstructured.Unstructured, error) {
	if spec != nil {
		if err := c.watch(ctx, kind); err != nil {
			return nil, err
		}
	}
	stored, err := c.find(ctx, kind, name)
	switch {
	case err != nil, stored == nil && spec == nil, stored != nil && stored.GetLabels()[kube.ManagedLabel] != kube.Managed:
		return nil, err
	case spec == nil:
		return nil, client.IgnoreNotFound(c.client.Delete(ctx, stored))
	}
	text, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	// The digest shows that something has been dropped, which a comparison with defaults filled in cannot.
	applied := digest(string(text))
	if stored != nil && stored.GetAnnotations()[functions.AppliedAnnotation] == applied && equality.Semantic.DeepDerivative(spec, stored.Object["spec"]) {
		return stored, nil
	}
	want := empty(kind)
	want.SetNamespace(settings.Namespace)
	want.SetName(name)
	want.SetLabels(map[string]string{kube.ManagedLabel: kube.Managed})
	want.SetAnnotations(map[string]string{functions.AppliedAnnotation: applied})
	want.Object["spec"] = spec
	return want, c.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(want), client.FieldOwner("rouse"), client.ForceOwnership)
}
