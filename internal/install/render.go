package install

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"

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
	controller     = "rouse-controller"
	gateway        = "rouse-gateway"
	store          = "rouse-store"
	apiService     = "v1.rouse.dev"
	configCluster  = "config-cluster"
	configDomain   = "config-domain"
	bucketVariable = "ROUSE_S3"
	nameLabel      = "app.kubernetes.io/name"
	componentLabel = "app.kubernetes.io/component"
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
	objects, err := buildBase(c.s3 != "")
	if err != nil {
		return nil, fmt.Errorf("this program's own manifests are damaged (%w); build it again from a clean checkout", err)
	}
	if c.hasClaim {
		objects = slices.DeleteFunc(objects, isKind("PersistentVolumeClaim"))
	}
	for _, obj := range objects {
		switch {
		case obj.GetKind() == "Deployment":
			c.shapeDeployment(obj)
		case obj.GetKind() == "Service" && obj.GetName() == gateway && c.serviceType != "":
			child(obj.Object, "spec")["type"] = c.serviceType
		}
	}
	// Settings come before the controller, or it would first give every Route the wrong hosts.
	at := slices.IndexFunc(objects, isKind("Service"))
	return slices.Insert(objects, at, slices.Concat(configMap(configCluster, c.cluster), configMap(configDomain, c.domains))...), nil
}

func (c choices) shapeDeployment(d *object) {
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
	container := pod["containers"].([]any)[0].(map[string]any)
	container["image"] = c.image
	if d.GetName() == store && c.s3 != "" {
		for _, v := range container["env"].([]any) {
			if v := v.(map[string]any); v["name"] == bucketVariable {
				v["value"] = c.s3
			}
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
func buildBase(s3 bool) ([]*object, error) {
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
	overlay := "resources: [../base]\n"
	if s3 {
		overlay += "components: [../base/s3]\n"
	}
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
