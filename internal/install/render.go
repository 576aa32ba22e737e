package install

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"rouse.dev/rouse/deploy"
	"rouse.dev/rouse/internal/settings"
)

// Namespace holds the platform.
const Namespace = settings.Namespace

// Names in the manifests.
const (
	controller      = "rouse-controller"
	gateway         = "rouse-gateway"
	store           = "rouse-store"
	events          = "rouse-events"
	apiService      = "v1.rouse.dev"
	configCluster   = "config-cluster"
	configDomain    = "config-domain"
	bucketVariable  = "ROUSE_S3"
	natsVariable    = "ROUSE_NATS"
	serversVariable = "ROUSE_EVENT_REPLICAS"
	nameLabel       = "app.kubernetes.io/name"
	componentLabel  = "app.kubernetes.io/component"
)

type object = unstructured.Unstructured

// Render returns the objects of a first install, with no cluster.
func Render(o Options) ([]*unstructured.Unstructured, error) {
	chosen, err := choices{}.with(o)
	if err != nil {
		return nil, err
	}
	return chosen.render()
}

// render returns the objects in the order in which to apply them.
func (c choices) render() ([]*object, error) {
	var components []string
	if c.s3 != "" {
		components = append(components, "../base/s3")
	}
	if c.nats != "" {
		components = append(components, "../base/nats")
	}
	objects, err := buildBase(components...)
	if err != nil {
		return nil, fmt.Errorf("this program's own manifests are damaged (%w); build it again from a clean checkout", err)
	}
	if c.hasClaim {
		objects = slices.DeleteFunc(objects, isKind("PersistentVolumeClaim"))
	}
	for _, obj := range objects {
		switch {
		case obj.GetKind() == "Deployment":
			c.shapeWorkload(obj)
		case obj.GetKind() == "StatefulSet":
			c.shapeWorkload(obj)
			c.shapeOwnStorage(obj)
		case obj.GetKind() == "Service" && obj.GetName() == gateway && c.serviceType != "":
			child(obj.Object, "spec")["type"] = c.serviceType
		}
	}
	// Settings come before the controller, or it would first give every Route the wrong hosts.
	at := slices.IndexFunc(objects, isKind("Service"))
	return slices.Insert(objects, at, slices.Concat(configMap(configCluster, c.cluster), configMap(configDomain, c.domains))...), nil
}

func (c choices) shapeWorkload(d *object) {
	if n, ok := c.replicas[d.GetName()]; ok {
		child(d.Object, "spec")["replicas"] = int64(n)
	}
	pod := child(d.Object, "spec", "template", "spec")
	var secrets []any
	for _, name := range c.pullSecrets {
		secrets = append(secrets, map[string]any{"name": name})
	}
	if secrets != nil {
		pod["imagePullSecrets"] = secrets
	}
	containerOf(d.Object)["image"] = c.image
	setVariable(d, bucketVariable, c.s3)
	setVariable(d, natsVariable, c.nats)
}

func containerOf(workload map[string]any) map[string]any {
	return child(workload, "spec", "template", "spec")["containers"].([]any)[0].(map[string]any)
}

// setVariable changes one that a workload's container has, and adds none.
func setVariable(workload *object, name, value string) {
	env, _ := containerOf(workload.Object)["env"].([]any)
	for _, v := range env {
		if v := v.(map[string]any); v["name"] == name {
			v["value"] = value
		}
	}
}

// configMap returns nothing for no data, as the controller creates the ConfigMaps that are missing.
func configMap(name string, data map[string]string) []*object {
	if len(data) == 0 {
		return nil
	}
	entries := map[string]any{}
	for key, value := range data {
		entries[key] = value
	}
	obj := &object{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": entries}}
	obj.SetNamespace(Namespace)
	obj.SetName(name)
	obj.SetLabels(map[string]string{nameLabel: "rouse", componentLabel: "controller"})
	return []*object{obj}
}

// buildBase runs Kustomize on the embedded base, so that both ways to install have one source.
func buildBase(components ...string) ([]*object, error) {
	files := filesys.MakeFsInMemory()
	err := fs.WalkDir(deploy.Base, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := deploy.Base.ReadFile(name)
		if err != nil {
			return err
		}
		return files.WriteFile(path.Join("/base", name), data)
	})
	overlay := "resources: [../base]\ncomponents: [" + strings.Join(components, ", ") + "]\n"
	if err := cmp.Or(err, files.WriteFile("/overlay/kustomization.yaml", []byte(overlay))); err != nil {
		return nil, err
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy // kubectl's: the namespace first, and webhooks last
	built, err := krusty.MakeKustomizer(options).Run(files, "/overlay")
	if err != nil {
		return nil, err
	}
	var objects []*object
	for _, resource := range built.Resources() {
		obj := &object{}
		data, err := resource.MarshalJSON()
		if err := cmp.Or(err, obj.UnmarshalJSON(data)); err != nil {
			return nil, err
		}
		objects = append(objects, obj)
	}
	return objects, nil
}

// child returns the mapping at a path that the base is known to have.
func child(parent map[string]any, path ...string) map[string]any {
	for _, key := range path {
		parent = parent[key].(map[string]any)
	}
	return parent
}

func isKind(kinds ...string) func(*object) bool {
	return func(obj *object) bool { return slices.Contains(kinds, obj.GetKind()) }
}
