package image

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// maxLayers is what Docker can build.
const maxLayers = 128

// platform is what this machine runs.
var platform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

// source is an image that is yet to be unpacked.
type source struct {
	config *v1.ConfigFile
	// layers open the blobs, compressed or not, lowest first.
	layers []func() (io.ReadCloser, error)
}

func (src source) check() error {
	c := src.config
	if c.OS != "" && c.OS != platform.OS || c.Architecture != "" && c.Architecture != platform.Architecture {
		return wrongPlatform([]string{c.OS + "/" + c.Architecture})
	}
	if len(c.RootFS.DiffIDs) != len(src.layers) {
		return fmt.Errorf("it has %d layers but its configuration lists %d; name a container image, or build it again",
			len(src.layers), len(c.RootFS.DiffIDs))
	}
	if len(src.layers) > maxLayers {
		return fmt.Errorf("it has %d layers and the limit is %d; build it with fewer", len(src.layers), maxLayers)
	}
	for _, id := range c.RootFS.DiffIDs {
		if id.Algorithm != "sha256" {
			return fmt.Errorf("its layer %q is not named by a SHA-256 digest; build it again", id)
		}
	}
	return nil
}

func wrongPlatform(have []string) error {
	return fmt.Errorf("it is built for %s and this machine runs %s; build it with --platform %[2]s",
		strings.Join(have, ", "), platform.String())
}

// forThisMachine returns those entries of an index that this machine may be able to run.
func forThisMachine(entries []v1.Descriptor) ([]v1.Descriptor, error) {
	var exact, unmarked []v1.Descriptor
	var others []string
	for _, d := range entries {
		switch {
		case d.Platform == nil:
			unmarked = append(unmarked, d)
		case d.Platform.Satisfies(platform):
			exact = append(exact, d)
		case d.Platform.OS != "unknown": // which marks an attestation
			others = append(others, d.Platform.String())
		}
	}
	// The lowest variant asks least of the processor.
	slices.SortStableFunc(exact, func(a, b v1.Descriptor) int { return strings.Compare(a.Platform.Variant, b.Platform.Variant) })
	switch {
	case len(exact)+len(unmarked) > 0:
		return append(exact, unmarked...), nil
	case len(others) > 0:
		return nil, wrongPlatform(others)
	}
	return nil, errors.New("its index lists no image; build it again")
}

// pickFromIndex returns this machine's entry of a multi-platform index.
func pickFromIndex(raw []byte) (v1.Descriptor, error) {
	list, err := v1.ParseIndexManifest(bytes.NewReader(raw))
	if err != nil {
		return v1.Descriptor{}, fmt.Errorf("its index is damaged (%w); build it again", err)
	}
	usable, err := forThisMachine(list.Manifests)
	if err != nil {
		return v1.Descriptor{}, err
	}
	return usable[0], nil
}
