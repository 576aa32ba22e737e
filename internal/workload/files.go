package workload

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// A File is one file of a volume.
type File struct {
	Content string
	Mode    fs.FileMode
	// Token, if not nil, asks whoever writes the file for a token as its content.
	Token *corev1.ServiceAccountTokenProjection
}

// Files returns what a secret, configMap, downwardAPI or projected volume holds, by path. It
// returns nil for any other volume.
func (p *Pod) Files(volume *corev1.Volume) (map[string]File, error) {
	projections, defaultMode := projectionsOf(volume)
	if projections == nil && volume.Projected == nil {
		return nil, nil
	}
	files := map[string]File{}
	modeOf := func(own *int32) fs.FileMode { return fs.FileMode(ptr.Deref(cmp.Or(own, defaultMode), 0o644)).Perm() }
	add := func(path, content string, mode *int32) {
		files[filepath.Clean(path)] = File{Content: content, Mode: modeOf(mode)}
	}
	for _, projection := range projections {
		if token := projection.ServiceAccountToken; token != nil {
			files[filepath.Clean(token.Path)] = File{Mode: modeOf(nil), Token: token}
		} else if err := p.project(projection, add); err != nil {
			return nil, err
		}
	}
	for path := range files {
		if !filepath.IsLocal(path) || path == "." || strings.HasPrefix(path, "..") {
			return nil, fmt.Errorf("the volume %s cannot hold a file at %q: give a relative path inside it", volume.Name, path)
		}
	}
	return files, nil
}

func (p *Pod) project(projection corev1.VolumeProjection, add func(path, content string, mode *int32)) error {
	if projection.DownwardAPI != nil {
		for _, item := range projection.DownwardAPI.Items {
			from := &corev1.EnvVarSource{FieldRef: item.FieldRef, ResourceFieldRef: item.ResourceFieldRef}
			content, _, err := p.value(p.Revision.Spec.ServingContainer(), corev1.EnvVar{ValueFrom: from}, nil)
			if err != nil {
				return err
			}
			add(item.Path, content, item.Mode)
		}
		return nil
	}
	ref, items, optional := projectedSource(projection)
	data, err := p.data(ref, optional)
	if err != nil {
		return err
	}
	if len(items) == 0 {
		for key, content := range data {
			add(key, string(content), nil)
		}
	}
	for _, item := range items {
		if content, found := data[item.Key]; found {
			add(item.Path, string(content), item.Mode)
		} else if !optional {
			return missingKey(ref, item.Key)
		}
	}
	return nil
}

// projectionsOf describes every volume of files as the projected volume that equals it.
func projectionsOf(volume *corev1.Volume) (_ []corev1.VolumeProjection, defaultMode *int32) {
	switch {
	case volume.Secret != nil:
		source := volume.Secret
		name := corev1.LocalObjectReference{Name: source.SecretName}
		return []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{LocalObjectReference: name, Items: source.Items, Optional: source.Optional}}}, source.DefaultMode
	case volume.ConfigMap != nil:
		source := volume.ConfigMap
		return []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: source.LocalObjectReference, Items: source.Items, Optional: source.Optional}}}, source.DefaultMode
	case volume.DownwardAPI != nil:
		return []corev1.VolumeProjection{{DownwardAPI: &corev1.DownwardAPIProjection{Items: volume.DownwardAPI.Items}}}, volume.DownwardAPI.DefaultMode
	case volume.Projected != nil:
		return volume.Projected.Sources, volume.Projected.DefaultMode
	}
	return nil, nil
}

func projectedSource(projection corev1.VolumeProjection) (ref Reference, items []corev1.KeyToPath, optional bool) {
	switch {
	case projection.Secret != nil:
		return Reference{SecretKind, projection.Secret.Name}, projection.Secret.Items, ptr.Deref(projection.Secret.Optional, false)
	case projection.ConfigMap != nil:
		return Reference{ConfigMapKind, projection.ConfigMap.Name}, projection.ConfigMap.Items, ptr.Deref(projection.ConfigMap.Optional, false)
	}
	return Reference{}, nil, true
}
