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
	"net"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/moby/go-archive"

	"rouse.dev/rouse/internal/disk"
)

// extract unpacks a layer's blob into dir, and returns the hex digest of the uncompressed tar.
func extract(blob io.Reader, dir string, room *disk.Guard) (string, error) {
	plain, err := decompress(blob)
	if err != nil {
		return "", err
	}
	defer func() { _ = plain.Close() }()
	sum := sha256.New()
	hashed := io.TeeReader(&boundedReader{r: room.Meter(plain), left: MaxSize}, sum)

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

// explainLayer adds the remedy to an error of extract.
func explainLayer(err error) error {
	_, network := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, errTooLarge), errors.Is(err, syscall.ENOSPC), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, os.ErrPermission) && os.Geteuid() != 0:
		return fmt.Errorf("only root can unpack it (%w); run the server as root", err)
	case network:
		return fmt.Errorf("its download broke off (%w); check the network and try again", err)
	case damaged(err):
		return errors.New("it is cut short or damaged; try again, or build the image again")
	}
	return fmt.Errorf("it cannot be unpacked (%w); build the image again", err)
}

// damaged reports whether err came of reading a tar, compressed or not, that is not whole.
func damaged(err error) bool {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	return corrupt || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, tar.ErrHeader) ||
		errors.Is(err, gzip.ErrChecksum) || errors.Is(err, zstd.ErrCRCMismatch)
}

// filterLayer copies a tar without what would act on the host's kernel: device nodes, and extended
// attributes such as those by which overlayfs redirects a lookup.
//
// Named pipes go last. The unpacker opens the parent of each whiteout, and would wait for ever if
// that were a pipe.
func filterLayer(w io.Writer, r io.Reader) error {
	in, out := tar.NewReader(r), tar.NewWriter(w)
	buf := make([]byte, 64<<10)
	left := int64(MaxSize) // counted here too, as a sparse file is larger than its entry
	var pipes bytes.Buffer
	pipesOut := tar.NewWriter(&pipes)
	for {
		h, err := in.Next()
		if errors.Is(err, io.EOF) {
			if err = out.Flush(); err == nil && pipes.Len() > 0 {
				_, err = pipes.WriteTo(w)
			}
			return err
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
		case tar.TypeFifo:
			if strings.HasPrefix(path.Base(path.Clean(h.Name)), archive.WhiteoutPrefix) {
				clean.Typeflag = tar.TypeReg // only a whiteout's name counts
				break
			}
			if pipes.Len() > maxMetadata {
				return errors.New("it holds too many named pipes")
			}
			if err := pipesOut.WriteHeader(clean); err != nil {
				return err
			}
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
