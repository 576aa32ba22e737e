package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

var (
	serviceKind   = servingv1.GroupVersion.WithKind("Service")
	namespaceKind = schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}
	secretKind    = schema.GroupVersionKind{Version: "v1", Kind: "Secret"}
)

// manifest is an object as the user wrote it.
type manifest struct {
	*unstructured.Unstructured
	source   string
	resource dynamic.NamespaceableResourceInterface
}

// String names the object as kubectl does.
func (m manifest) String() string {
	return strings.ToLower(m.GroupVersionKind().GroupKind().String()) + "/" + m.GetName()
}

func (m manifest) api() dynamic.ResourceInterface { return m.resource.Namespace(m.GetNamespace()) }

func namespacesOf(manifests []manifest) []string {
	var names []string
	for _, m := range manifests {
		if name := m.GetNamespace(); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// manifestFlags say where manifests come from.
type manifestFlags struct {
	files     []string
	kustomize string
}

func (f *manifestFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.files, "filename", "f", nil, "a YAML or JSON `file`, a folder of them, or - for standard input; repeatable")
	cmd.Flags().StringVarP(&f.kustomize, "kustomize", "k", "", "a `folder` with a kustomization.yaml")
}

func (f manifestFlags) given() bool { return len(f.files) > 0 || f.kustomize != "" }

func (f manifestFlags) read(stdin io.Reader) ([]manifest, error) {
	if len(f.files) > 0 && f.kustomize != "" {
		return nil, errors.New("-f and -k do not go together; list the files in the kustomization, or run two commands")
	}
	builder := resource.NewLocalBuilder().Unstructured().Flatten().ContinueOnError()
	if f.kustomize != "" {
		builder.FilenameParam(false, &resource.FilenameOptions{Kustomize: f.kustomize})
	}
	for _, file := range f.files {
		if file == "-" {
			builder.Stream(stdin, "standard input")
		} else {
			builder.FilenameParam(false, &resource.FilenameOptions{Filenames: []string{file}})
		}
	}
	infos, err := builder.Do().Infos()
	if err != nil {
		return nil, fmt.Errorf("cannot read the manifests: %w", adviseQuotes(err))
	}
	var manifests []manifest
	for _, info := range infos {
		obj, ok := info.Object.(*unstructured.Unstructured)
		if !ok {
			return nil, fmt.Errorf("%s holds something that is not an object; give each document an apiVersion, a kind and a name", info.Source)
		}
		manifests = append(manifests, manifest{Unstructured: obj, source: info.Source})
	}
	if len(manifests) == 0 {
		return nil, errors.New("the input holds no objects; give YAML or JSON documents with an apiVersion, a kind and a name")
	}
	return manifests, nil
}

var unquotedString = regexp.MustCompile(`cannot unmarshal (number|bool) into .* of type string`)

// adviseQuotes gives the remedy for the commonest slip in a manifest: `value: 1` where a string is due.
func adviseQuotes(err error) error {
	if unquotedString.MatchString(err.Error()) {
		return fmt.Errorf("%w; put the value in quotes", err)
	}
	return err
}

// manifests reads the user's objects, and finds the resource and namespace of each. Namespaces come first.
func (c *client) manifests(ctx context.Context, f manifestFlags) ([]manifest, error) {
	read, err := f.read(c.stdin)
	if err != nil {
		return nil, err
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return nil, err
	}
	groups, err := restmapper.GetAPIGroupResourcesWithContext(ctx, kinds)
	if err != nil {
		return nil, err
	}
	objects, err := dynamic.NewForConfig(c.config)
	if err != nil {
		return nil, err
	}
	mapper := restmapper.NewDiscoveryRESTMapper(groups)
	var namespaces, others []manifest
	var errs []error
	for _, m := range read {
		switch err := c.locate(&m, mapper, objects); {
		case err != nil:
			errs = append(errs, fmt.Errorf("%s: %w", m.source, err))
		case m.GroupVersionKind() == namespaceKind:
			namespaces = append(namespaces, m)
		default:
			others = append(others, m)
		}
	}
	return append(namespaces, others...), errors.Join(errs...)
}

func (c *client) locate(m *manifest, mapper meta.RESTMapper, objects dynamic.Interface) error {
	kind := m.GroupVersionKind()
	if kind.Kind == "Kustomization" && kind.Group == "kustomize.config.k8s.io" {
		return errors.New("this is a kustomization; give its folder to -k")
	}
	if kind.Version == "" {
		return errors.New("an object has no valid apiVersion; a Service's is " + servingv1.GroupVersion.String())
	}
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return fmt.Errorf("the server has no kind %s in %s; check the spelling, or apply its CustomResourceDefinition first", kind.Kind, m.GetAPIVersion())
	}
	m.resource = objects.Resource(mapping.Resource)
	switch {
	case m.GetName() == "":
		return fmt.Errorf("a %s has no name; set metadata.name", kind.Kind)
	case mapping.Scope.Name() == meta.RESTScopeNameRoot:
		m.SetNamespace("")
	case m.GetNamespace() == "":
		m.SetNamespace(c.namespace)
	case c.flags.namespace != "" && m.GetNamespace() != c.namespace:
		return fmt.Errorf("%s belongs to namespace %s, but -n says %s; leave one of them out", m, m.GetNamespace(), c.namespace)
	}
	return nil
}
