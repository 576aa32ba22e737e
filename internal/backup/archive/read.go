package archive

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"
)

var (
	// ErrDamaged is for an archive that is not as it was written.
	ErrDamaged = errors.New("it is cut short or damaged")
	// ErrNewer is for an archive that a later release has written.
	ErrNewer = errors.New("a newer Rouse has written it: upgrade this one")

	errNoBackup = errors.New("it is no backup of Rouse's: make one with `rouse backup FILE`")
)

// A Reader goes through an archive once, with Verify or Extract. It must be closed.
type Reader struct {
	Header Header
	// Warnings are known at the end. They name files that are not in the archive as they were on the disk.
	Warnings []string

	source  *source
	plain   *zstd.Decoder
	entries *tar.Reader
	sum     hash.Hash
}

// A source remembers a failure that is not the archive's.
type source struct {
	io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

// NewReader reads the header, and refuses a newer format.
func NewReader(from io.Reader) (_ *Reader, err error) {
	r := &Reader{source: &source{Reader: from}, sum: sha256.New()}
	if r.plain, err = zstd.NewReader(r.source, zstd.WithDecoderMaxWindow(window), zstd.WithDecoderConcurrency(1)); err != nil {
		return nil, err
	}
	r.entries = tar.NewReader(io.TeeReader(r.plain, r.sum))
	if err := r.readHeader(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) readHeader() error {
	first, err := r.entries.Next()
	switch {
	case errors.Is(err, zstd.ErrMagicMismatch), errors.Is(err, zstd.ErrWindowSizeExceeded), err == nil && first.Name != headerName:
		return errNoBackup
	case err != nil:
		return r.blame()
	}
	text, err := r.note()
	switch {
	case err != nil:
		return err
	case json.Unmarshal(text, &struct{ Format *int }{&r.Header.Format}) == nil && r.Header.Format > Format:
		return fmt.Errorf("%w (its format is %d, and this one reads %d)", ErrNewer, r.Header.Format, Format)
	case json.Unmarshal(text, &r.Header) != nil || r.Header.Format < 1:
		return ErrDamaged
	}
	return nil
}

// Close does not close what is read from.
func (r *Reader) Close() { r.plain.Close() }

// blame returns the error for a read that has failed.
func (r *Reader) blame() error {
	if r.source.err != nil {
		return r.source.err
	}
	return ErrDamaged
}

// content is the present entry's.
type content struct{ *Reader }

func (c content) Read(p []byte) (int, error) {
	n, err := c.entries.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = c.blame()
	}
	return n, err
}

func (r *Reader) note() ([]byte, error) { return io.ReadAll(io.LimitReader(content{r}, maxNote)) }

// each returns nil only if all that it has shown is what was written.
func (r *Reader) each(visit func(*tar.Header) error) error {
	for {
		header, err := r.entries.Next()
		switch {
		case err != nil:
			return r.blame()
		case header.Name == checksumName:
			return r.finish()
		case header.Name == warningsName:
			var text []byte
			text, err = r.note()
			r.Warnings = append(r.Warnings[:min(len(r.Warnings), maxWarnings)], strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")...)
		default:
			err = visit(header)
		}
		if err != nil {
			return err
		}
	}
}

func (r *Reader) finish() error {
	want := fmt.Sprintf("%x\n", r.sum.Sum(nil))
	if got, _ := r.note(); string(got) != want {
		return r.blame()
	}
	if _, err := r.entries.Next(); !errors.Is(err, io.EOF) {
		return r.blame()
	}
	if rest, err := io.ReadAll(io.LimitReader(r.plain, 1)); err != nil || len(rest) > 0 {
		return r.blame()
	}
	return nil
}

// Verify reads to the end, and returns nil if the archive is whole.
func (r *Reader) Verify() error { return r.each(func(*tar.Header) error { return nil }) }
