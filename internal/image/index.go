package image

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"rouse.dev/rouse/internal/disk"
)

const indexFile, layersDir = "index.json", "layers"

// index is the stored list of images.
type index struct {
	// Images is keyed by repository and digest.
	Images map[string]*record `json:"images"`
	// Tags maps the names of loaded images to keys of Images. A registry's tags are never kept.
	Tags map[string]string `json:"tags"`
}

// record describes one unpacked image. It does not change once it is in an index.
type record struct {
	// Layers are the hex parts of diff IDs, topmost first.
	Layers []string  `json:"layers"`
	Size   int64     `json:"size"`
	Loaded bool      `json:"loaded,omitempty"`
	Added  time.Time `json:"added"`

	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	Env        []string `json:"env,omitempty"`
	User       string   `json:"user,omitempty"`
	WorkingDir string   `json:"workingDir,omitempty"`
	StopSignal string   `json:"stopSignal,omitempty"`
}

func (x index) clone() index {
	return index{Images: maps.Clone(x.Images), Tags: maps.Clone(x.Tags)}
}

func readIndex(path string) (index, error) {
	x := index{Images: map[string]*record{}, Tags: map[string]string{}}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return x, nil
	}
	if err != nil {
		return x, fmt.Errorf("read the list of images: %w", err)
	}
	err = json.Unmarshal(data, &x)
	if err == nil && (x.Images == nil || x.Tags == nil || slices.Contains(slices.Collect(maps.Values(x.Images)), nil)) {
		err = errors.New("a part is null")
	}
	if err != nil {
		return x, fmt.Errorf("%s is damaged (%w); restore it, or remove it and load your images again", path, err)
	}
	return x, nil
}

// add stores images and tags in one step.
func (s *Store) add(more index) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	next := s.snapshot().clone()
	for pinned, rec := range more.Images {
		if old := next.Images[pinned]; old == nil || rec.Loaded {
			next.Images[pinned] = rec
		}
	}
	maps.Copy(next.Tags, more.Tags)
	if err := s.save(next); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index = next
	for pinned := range more.Images {
		s.used[pinned] = s.now()
	}
	return nil
}

func (s *Store) snapshot() index {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index
}

// Contents returns the text of the index, its name, and the layers' folders that go with it. All lie below the
// store's folder, and the layers stay as they are during a Hold.
func (s *Store) Contents() (name string, text []byte, layers []string, err error) {
	x := s.snapshot()
	for _, rec := range x.Images {
		for _, id := range rec.Layers {
			layers = append(layers, layersDir+"/"+id)
		}
	}
	slices.Sort(layers)
	text, err = json.Marshal(x)
	return indexFile, text, slices.Compact(layers), err
}

// save replaces the index on disk, durably. The caller holds writeMu.
func (s *Store) save(x index) error {
	tmp := filepath.Join(s.tmpDir(), indexFile)
	data, err := json.Marshal(x)
	if err == nil {
		err = os.WriteFile(tmp, data, 0o600)
	}
	if err == nil {
		err = errors.Join(disk.Sync(tmp), disk.Sync(s.layerDir("")))
	}
	if err == nil {
		err = disk.Rename(tmp, s.indexPath())
	}
	if err != nil {
		return fmt.Errorf("write the list of images: %w", err)
	}
	return nil
}
