package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	servingv1beta1 "rouse.dev/rouse/api/serving/v1beta1"
)

var (
	serviceKind   = servingv1.GroupVersion.WithKind("Service")
	domainKind    = servingv1beta1.GroupVersion.WithKind("DomainMapping")
	namespaceKind = schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}
	secretKind    = schema.GroupVersionKind{Version: "v1", Kind: "Secret"}
)

var errNeedless = errors.New("one machine has no such objects, and a template can name one without it")

// manifest is an object as the user wrote it.
type manifest struct {
	*unstructured.Unstructured
	source   string
	resource dynamic.NamespaceableResourceInterface
	scales   *manifest // of an autoscaler: its Function, if that is in the same input
}

// String names the object as kubectl does.
func (m manifest) String() string {
	return strings.ToLower(m.GroupVersionKind().GroupKind().String()) + "/" + m.GetName()
}

func (m manifest) api() dynamic.ResourceInterface { return m.resource.Namespace(m.GetNamespace()) }

func (m manifest) isTrigger() bool { return triggerKindOf(m.GroupVersionKind()) != nil }
func (m manifest) isBroker() bool  { return m.GroupVersionKind() == brokers.GroupVersionKind }

// validation is lenient for Kubeless's kinds, as Kubeless was: its own documents have misspelt fields.
func (m manifest) validation() string {
	if m.GroupVersionKind().Group == functionKind.Group {
		return metav1.FieldValidationWarn
	}
	return metav1.FieldValidationStrict
}

func namespacesOf(manifests []manifest) []string {
	var names []string
	for _, m := range manifests {
		if name := m.GetNamespace(); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// manifests finds the resource and namespace of each of the user's objects. Namespaces come first. Autoscalers and
// triggers come last, after what they name.
func (c *client) manifests(ctx context.Context, read []manifest) ([]manifest, error) {
	kinds, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return nil, err
	}
	groups, err := restmapper.GetAPIGroupResourcesWithContext(ctx, kinds)
	if err != nil {
		return nil, err
	}
	mapper := restmapper.NewDiscoveryRESTMapper(groups)
	var namespaces, others, autoscalers, triggers []manifest
	var errs []error
	for _, m := range read {
		switch err := c.locate(&m, mapper); {
		case errors.Is(err, errNeedless):
			c.say("Warning: %s is left out: %v", m, err)
		case err != nil:
			errs = append(errs, fmt.Errorf("%s: %w", m.source, err))
		case m.GroupVersionKind() == namespaceKind:
			namespaces = append(namespaces, m)
		case m.isAutoscaler():
			autoscalers = append(autoscalers, m)
		case m.isTrigger():
			triggers = append(triggers, m)
		default:
			others = append(others, m)
		}
	}
	errs = append(errs, pairAutoscalers(autoscalers, others))
	return slices.Concat(namespaces, others, autoscalers, triggers), errors.Join(errs...)
}

func (c *client) locate(m *manifest, mapper meta.RESTMapper) error {
	kind := m.GroupVersionKind()
	if kind.Kind == "Kustomization" && kind.Group == "kustomize.config.k8s.io" {
		return errors.New("this is a kustomization; give its folder to -k")
	}
	if kind.Version == "" {
		return errors.New("an object has no valid apiVersion; a Service's is " + servingv1.GroupVersion.String())
	}
	if m.isAutoscaler() {
		if err := checkAutoscaler(*m); err != nil {
			return err
		}
		kind = functionKind
	}
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil && kind.Group == "" && kind.Kind == "PersistentVolumeClaim" {
		return errNeedless
	}
	if err != nil {
		return substitute(kind)
	}
	m.resource = c.objects.Resource(mapping.Resource)
	switch {
	case m.GetName() == "":
		return fmt.Errorf("a %s has no name; set metadata.name", m.GetKind())
	case mapping.Scope.Name() == meta.RESTScopeNameRoot:
		m.SetNamespace("")
	case m.GetNamespace() == "":
		m.SetNamespace(c.namespace)
	case c.flags.namespace != "" && m.GetNamespace() != c.namespace:
		return fmt.Errorf("%s belongs to namespace %s, but -n says %s; leave one of them out", m, m.GetNamespace(), c.namespace)
	}
	return nil
}
