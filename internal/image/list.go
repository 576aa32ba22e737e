package image

import (
	"maps"
	"slices"
	"time"
)

// Info describes a stored image.
type Info struct {
	// Ref is the repository and digest.
	Ref string `json:"ref"`
	// Tags are the full names under which the image was loaded, and which still mean it.
	Tags []string `json:"tags,omitempty"`
	// Size is the bytes in its files, those of shared layers included.
	Size int64 `json:"size"`
	// Loaded is false for an image that came from a registry.
	Loaded bool      `json:"loaded"`
	Added  time.Time `json:"added"`
}

// List returns every stored image, ordered by Ref.
func (s *Store) List() []Info { return s.snapshot().list() }

func (x index) list() []Info {
	tags := map[string][]string{}
	for _, tag := range slices.Sorted(maps.Keys(x.Tags)) {
		tags[x.Tags[tag]] = append(tags[x.Tags[tag]], tag)
	}
	infos := make([]Info, 0, len(x.Images))
	for _, pinned := range slices.Sorted(maps.Keys(x.Images)) {
		rec := x.Images[pinned]
		infos = append(infos, Info{Ref: pinned, Tags: tags[pinned], Size: rec.Size, Loaded: rec.Loaded, Added: rec.Added})
	}
	return infos
}
