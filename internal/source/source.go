// Package source reads a function's code from a file, a folder, an archive or a URL, and works out how to run it.
package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

// A Source is a copy of code as it was at one moment, in the form that the server takes. It must be closed.
type Source struct {
	// Name is that of the file or folder.
	Name     string
	IsFolder bool
	// Packing is functions.ContentZip, functions.ContentTar, or empty for a single file.
	Packing  string
	Checksum string
	Size     int64
	// Warnings tell of what was left out, or is unlikely to work.
	Warnings []string

	file *os.File
}

var tarSuffixes = []string{".tar.gz", ".tgz", ".taz", ".tar.bz2", ".tbz", ".tbz2", ".tb2", ".tz2", ".tar.xz", ".txz", ".tar"}

// Split returns a file's name without its suffix, and the packing that the suffix stands for.
func Split(name string) (stem, packing string) {
	for _, suffix := range tarSuffixes {
		if at := len(name) - len(suffix); at >= 0 && strings.EqualFold(name[at:], suffix) {
			return name[:at], functions.ContentTar
		}
	}
	if strings.EqualFold(filepath.Ext(name), ".zip") {
		packing = functions.ContentZip
	}
	return strings.TrimSuffix(name, filepath.Ext(name)), packing
}

// Open reads a file or an archive, or packs a folder without the files at the private paths.
func Open(ctx context.Context, path string, private ...string) (*Source, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist; check the path", path)
	case err != nil:
		return nil, err
	case info.IsDir():
		return pack(ctx, path, private)
	case info.Size() > functions.MaxSource:
		return nil, fmt.Errorf("%s has %s, and %s", path, mebibytes(info.Size()), limit)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return read(filepath.Base(path), file)
}

// Download reads what a URL answers.
func Download(ctx context.Context, from string) (*Source, error) {
	address, err := url.Parse(from)
	if err != nil {
		return nil, err
	}
	body, err := Get(ctx, from)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	return read(filepath.Base(address.Path), body)
}

// Get returns the body of a URL, which the caller must close. Any status but 200 is an error.
func Get(ctx context.Context, from string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, errors.New("the answer is " + response.Status)
	}
	return response.Body, nil
}

func read(name string, content io.Reader) (*Source, error) {
	_, packing := Split(name)
	return spool(&Source{Name: name, Packing: packing}, func(w io.Writer) error {
		_, err := io.Copy(w, io.LimitReader(content, functions.MaxSource+1))
		return err
	})
}

// spool keeps what write writes in a file that has no name, so that nothing outlasts the program.
func spool(s *Source, write func(io.Writer) error) (_ *Source, err error) {
	if s.file, err = os.CreateTemp("", "rouse-source"); err != nil {
		return nil, err
	}
	hash := sha256.New()
	if err = errors.Join(os.Remove(s.file.Name()), write(io.MultiWriter(s.file, hash))); err == nil {
		s.Size, err = s.file.Seek(0, io.SeekCurrent)
	}
	switch {
	case err != nil:
	case s.Size == 0:
		err = fmt.Errorf("%s is empty; save the code in it first", s.Name)
	case s.Size > functions.MaxSource:
		err = fmt.Errorf("%s is too large: %s", s.Name, limit)
	default:
		s.Checksum = fmt.Sprintf("sha256:%x", hash.Sum(nil))
		return s, nil
	}
	s.Close()
	return nil, err
}

// Content returns a new reader of the bytes that Checksum is about.
func (s *Source) Content() *io.SectionReader { return io.NewSectionReader(s.file, 0, s.Size) }

// Close frees the copy.
func (s *Source) Close() { _ = s.file.Close() }

var limit = fmt.Sprintf("a source may have at most %d MiB", functions.MaxSource>>20)

func mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }
