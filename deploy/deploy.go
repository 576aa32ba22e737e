// Package deploy holds the manifests that Rouse installs into an API server.
package deploy

import (
	"embed"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 crd paths=../api/... output:crd:dir=crds
//go:generate go run ../tools/crdgen crds

//go:embed crds/*.yaml
var manifests embed.FS

// CRDs returns the definitions of Rouse's kinds. The caller owns the result.
func CRDs() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	files, err := manifests.ReadDir("crds")
	if err != nil {
		return nil, err
	}
	crds := make([]*apiextensionsv1.CustomResourceDefinition, len(files))
	for i, file := range files {
		data, err := manifests.ReadFile("crds/" + file.Name())
		if err != nil {
			return nil, err
		}
		if err := yaml.Unmarshal(data, &crds[i]); err != nil {
			return nil, fmt.Errorf("reading %s: %w", file.Name(), err)
		}
	}
	return crds, nil
}
