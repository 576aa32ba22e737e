package archive

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"
)

const maxWarnings = 20

// A Writer makes an archive. One that is not closed leaves what no Reader takes for whole.
type Writer struct {
	compressor *zstd.Encoder
	entries    *tar.Writer
	sum        hash.Hash
	taken      time.Time

	links    map[identity]string // at most maxLinks
	warnings bytes.Buffer
	warned   int
}

// NewWriter sets the header's Format.
func NewWriter(to io.Writer, header Header) (*Writer, error) {
	compressor, err := zstd.NewWriter(to, zstd.WithWindowSize(window), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	w := &Writer{compressor: compressor, sum: sha256.New(), taken: header.Taken, links: map[identity]string{}}
	w.entries, header.Format = tar.NewWriter(io.MultiWriter(compressor, w.sum)), Format
	text, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	return w, w.Bytes(headerName, append(text, '\n'))
}

// Create begins a private file. Exactly size bytes must be written before the next entry.
func (w *Writer) Create(name string, size int64) (io.Writer, error) {
	return w.entries, w.entries.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o600, ModTime: w.taken})
}

// Bytes adds a private file.
func (w *Writer) Bytes(name string, content []byte) error {
	file, err := w.Create(name, int64(len(content)))
	if err == nil {
		_, err = file.Write(content)
	}
	return err
}

func (w *Writer) warn(name, text string) {
	if w.warned++; w.warned <= maxWarnings {
		fmt.Fprintf(&w.warnings, "%.200q %s\n", name, text)
	}
}

// Close ends the archive.
func (w *Writer) Close() error {
	if w.warned > maxWarnings {
		fmt.Fprintf(&w.warnings, "there are %d more such files\n", w.warned-maxWarnings)
	}
	if w.warned > 0 {
		if err := w.Bytes(warningsName, w.warnings.Bytes()); err != nil {
			return err
		}
	}
	file, err := w.Create(checksumName, 2*sha256.Size+1)
	if err == nil {
		_, err = fmt.Fprintf(file, "%x\n", w.sum.Sum(nil))
	}
	if err == nil {
		err = w.entries.Close()
	}
	if err != nil {
		return err
	}
	return w.compressor.Close()
}
