package kustomize

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	component "rouse.dev/rouse/deploy/kustomize"
	"rouse.dev/rouse/internal/kustomize/textfile"
)

// configurationName is a file that seems to lie beside every kustomization.
const configurationName = ".rouse-kinds.yaml"

const labelFields = `
commonLabels: &templates
- {group: serving.knative.dev, kind: Service, path: spec/template/metadata/labels, create: true}
- {group: serving.knative.dev, kind: Configuration, path: spec/template/metadata/labels, create: true}
templateLabels: *templates
`

// files is the disk as one build sees it: every kustomization lists Rouse's configuration, and
// manifests are checked as they are read.
type files struct {
	filesys.FileSystem
	manifests map[string]bool // a generator's input is data, and must stay as it is
	refusal   error           // kept here because Kustomize takes an unreadable file for an absent one
}

func newFiles() *files {
	return &files{FileSystem: filesys.MakeFsOnDisk(), manifests: map[string]bool{}}
}

func (f *files) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if filepath.Base(path) != configurationName {
		return f.FileSystem.CleanedAbs(path)
	}
	dir, _, err := f.FileSystem.CleanedAbs(filepath.Dir(path))
	return dir, configurationName, err
}

func (f *files) ReadFile(path string) ([]byte, error) {
	name := filepath.Base(path)
	if name == configurationName {
		return []byte(component.References + labelFields), nil
	}
	isKustomization := slices.Contains(konfig.RecognizedKustomizationFileNames(), name)
	data, err := f.FileSystem.ReadFile(path)
	if err != nil || !isKustomization && !f.manifests[path] {
		return data, err
	}
	if data, err = textfile.DecodeYAML(data); err == nil && isKustomization {
		data, err = f.configure(filepath.Dir(path), data)
	}
	if err != nil {
		f.refusal = cmp.Or(f.refusal, fmt.Errorf("%s: %w", path, err))
	}
	return data, err
}

// configure adds Rouse's configuration to a kustomization, and notes the manifests that it lists.
func (f *files) configure(dir string, text []byte) ([]byte, error) {
	var k types.Kustomization
	if err := k.Unmarshal(text); err != nil {
		return nil, err
	}
	for _, name := range k.Resources {
		if parent, file, err := f.CleanedAbs(filepath.Join(dir, name)); err == nil && file != "" {
			f.manifests[parent.Join(file)] = true
		}
	}
	k.Configurations = append(k.Configurations, configurationName)
	return json.Marshal(k)
}
