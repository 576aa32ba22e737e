package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/moby/go-archive"
	"golang.org/x/sync/errgroup"
)

const (
	// MaxSize bounds an archive, and each layer, once decompressed.
	MaxSize = 32 << 30
	// maxLayers is what Docker can build.
	maxLayers = 128
	// parallelLayers is how many layers of one image are fetched at once.
	parallelLayers = 3
	// emptyLayer stands in for the layers of an image that has none.
	emptyLayer = "empty"
)

var (
	// platform is what this machine runs.
	platform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

	errTooLarge = fmt.Errorf("it holds more than the limit of %d GiB", MaxSize>>30)
)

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

// hold keeps Prune away from the layers of src until release is called.
func (s *Store) hold(src source) (release func()) {
	count := func(n int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, id := range src.config.RootFS.DiffIDs {
			if s.held[id.Hex] += n; s.held[id.Hex] == 0 {
				delete(s.held, id.Hex)
			}
		}
	}
	count(1)
	return func() { count(-1) }
}

// unpack puts the layers of src on disk. The caller holds them until the record is in the index.
func (s *Store) unpack(ctx context.Context, src source) (*record, error) {
	if err := src.check(); err != nil {
		return nil, err
	}
	c := src.config.Config
	rec := &record{
		Entrypoint: c.Entrypoint, Cmd: c.Cmd, Env: c.Env,
		User: c.User, WorkingDir: c.WorkingDir, StopSignal: c.StopSignal,
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLayers)
	for i, id := range slices.Backward(src.config.RootFS.DiffIDs) {
		// Overlayfs refuses a folder given twice, and the upper copy hides all of the lower.
		if slices.Contains(rec.Layers, id.Hex) {
			continue
		}
		rec.Layers = append(rec.Layers, id.Hex)
		group.Go(func() error {
			if err := s.ensureLayer(ctx, id.Hex, src.layers[i]); err != nil {
				return fmt.Errorf("layer %.12s: %w", id.Hex, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if len(rec.Layers) == 0 {
		rec.Layers = []string{emptyLayer}
	}
	for _, id := range rec.Layers {
		rec.Size += treeSize(s.layerDir(id))
	}
	rec.Added = s.now().UTC()
	return rec, nil
}

// ensureLayer writes a layer unless it is on disk. Of several images that bring it, one tries at a
// time, and the failure of one does not count against the next.
func (s *Store) ensureLayer(ctx context.Context, id string, open func() (io.ReadCloser, error)) error {
	done := make(chan struct{})
	for {
		s.mu.Lock()
		other, busy := s.unpacking[id]
		if !busy {
			s.unpacking[id] = done
		}
		s.mu.Unlock()
		if !busy {
			break
		}
		select {
		case <-other:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.unpacking, id)
		close(done)
	}()
	if _, err := os.Stat(s.layerDir(id)); err == nil {
		return nil
	}

	tmp, err := os.MkdirTemp(s.tmpDir(), "layer-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(tmp) }()
	blob, err := open()
	if err != nil {
		return err
	}
	defer func() { _ = blob.Close() }()
	sum, err := extract(contextReader{ctx, blob}, tmp)
	if err != nil {
		return err
	}
	if sum != id {
		return errors.New("its content does not match its digest; build the image again")
	}
	if err := os.Chmod(tmp, 0o755); err != nil {
		return err
	}
	if err := syncTree(tmp); err != nil {
		return err
	}
	return os.Rename(tmp, s.layerDir(id))
}

// extract unpacks a layer's blob into dir, and returns the hex digest of the uncompressed tar.
func extract(blob io.Reader, dir string) (string, error) {
	plain, err := decompress(blob)
	if err != nil {
		return "", err
	}
	defer func() { _ = plain.Close() }()
	sum := sha256.New()
	hashed := io.TeeReader(&boundedReader{r: plain, left: MaxSize}, sum)

	pr, pw := io.Pipe()
	filtered := make(chan error, 1)
	go func() {
		err := filterLayer(pw, hashed)
		_ = pw.CloseWithError(err)
		filtered <- err
	}()
	err = archive.Unpack(pr, dir, &archive.TarOptions{
		WhiteoutFormat:   archive.OverlayWhiteoutFormat,
		NoLchown:         os.Geteuid() != 0,
		BestEffortXattrs: true,
	})
	_ = pr.Close()
	if filterErr := <-filtered; err == nil {
		err = filterErr
	}
	if err != nil {
		return "", err
	}
	// The digest covers the padding too, and a registry's blob is verified only at its end.
	if _, err := io.Copy(io.Discard, hashed); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// filterLayer copies a tar without what would act on the host's kernel: device nodes, and extended
// attributes such as those by which overlayfs redirects a lookup.
func filterLayer(w io.Writer, r io.Reader) error {
	in, out := tar.NewReader(r), tar.NewWriter(w)
	buf := make([]byte, 64<<10)
	left := int64(MaxSize) // counted here too, as a sparse file is larger than its entry
	for {
		h, err := in.Next()
		if errors.Is(err, io.EOF) {
			return out.Flush()
		}
		if err != nil {
			return err
		}
		clean := &tar.Header{
			Format: tar.FormatPAX, Typeflag: h.Typeflag, Name: h.Name, Linkname: h.Linkname,
			Mode: h.Mode & 0o7777, Uid: h.Uid, Gid: h.Gid, ModTime: h.ModTime,
			PAXRecords: map[string]string{},
		}
		switch h.Typeflag {
		case tar.TypeChar, tar.TypeBlock, tar.TypeXGlobalHeader:
			continue
		case tar.TypeReg, tar.TypeGNUSparse:
			clean.Typeflag, clean.Size = tar.TypeReg, h.Size
		}
		if left -= clean.Size; left < 0 {
			return errTooLarge
		}
		for key, value := range h.PAXRecords {
			if attr, ok := strings.CutPrefix(key, "SCHILY.xattr."); ok && harmlessXattr(attr) {
				clean.PAXRecords[key] = value
			}
		}
		if err := out.WriteHeader(clean); err != nil {
			return err
		}
		if _, err := io.CopyBuffer(out, in, buf); err != nil {
			return err
		}
	}
}

func harmlessXattr(attr string) bool {
	return attr == "security.capability" || strings.HasPrefix(attr, "system.posix_acl_") ||
		strings.HasPrefix(attr, "user.") && !strings.HasPrefix(attr, "user.overlay.")
}

// decompress undoes gzip or zstd, and passes anything else through.
func decompress(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	magic, err := buffered.Peek(4)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		return gzip.NewReader(buffered)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		z, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return z.IOReadCloser(), nil
	}
	return io.NopCloser(buffered), nil
}

// treeSize adds up the files under dir, for display; what it cannot read counts as nothing.
func treeSize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			if info, err := d.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

// boundedReader fails past its limit, where io.LimitReader would feign an end.
type boundedReader struct {
	r    io.Reader
	left int64
}

func (b *boundedReader) Read(p []byte) (int, error) {
	n, err := b.r.Read(p)
	if b.left -= int64(n); b.left < 0 {
		return 0, errTooLarge
	}
	return n, err
}
