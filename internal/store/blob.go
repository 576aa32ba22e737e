// Package store keeps the blobs of functions on a cluster, and serves them over HTTP:
//
//	GET, HEAD, PUT, DELETE /blobs/NAMESPACE/KIND/NAME
//	POST /blobs/NAMESPACE/KIND/NAME?from=BLOB   copies a blob of the same namespace
//	GET  /blobs/                                lists all, as JSON lines
//	GET  /healthz
//
// A blob appears whole or not at all. Every request but the last needs a token.
package store

import (
	"context"
	"io"
	"regexp"
	"strings"
	"time"
)

// A Kind is what a blob holds.
type Kind string

// The kinds.
const (
	// Sources are uploads and downloads, by checksum.
	Sources Kind = "sources"
	// Claims are empty. The time of one is when a client last asked for the source of its name.
	Claims Kind = "claims"
	// Artifacts are archives of built code. Each is complete once it has one of the Records.
	Artifacts Kind = "artifacts"
	Records   Kind = "records"
	// Installs and Outputs are the dependencies and the text of a function's last build.
	Installs Kind = "installs"
	Outputs  Kind = "outputs"
	// Builds are what a running build is given and hands in.
	Builds Kind = "builds"
)

// maxArchive is the most bytes of an artifact or of a function's installs, compressed.
const maxArchive = 2 << 30

// limits are in bytes. That of Sources is the API's MaxSource, and that of Outputs must exceed build.MaxOutput.
var limits = map[Kind]int64{
	Sources: 256 << 20, Claims: 0, Artifacts: maxArchive, Records: 1 << 20, Installs: maxArchive, Outputs: 5 << 20, Builds: maxArchive,
}

// A Blob is a name of the form NAMESPACE/KIND/NAME.
type Blob string

var validBlob = regexp.MustCompile(`^[a-z0-9][-a-z0-9]{0,62}/[a-z]+/[a-z0-9][-.a-z0-9]{0,127}$`)

// Name returns the name of a blob. A digest loses its prefix.
func Name(namespace string, kind Kind, name string) Blob {
	return Blob(namespace + "/" + string(kind) + "/" + strings.TrimPrefix(name, "sha256:"))
}

// Split is the reverse of Name.
func (b Blob) Split() (namespace string, kind Kind, name string) {
	namespace, rest, _ := strings.Cut(string(b), "/")
	middle, name, _ := strings.Cut(rest, "/")
	return namespace, Kind(middle), name
}

// Valid reports whether the store would take the name.
func (b Blob) Valid() bool {
	_, kind, _ := b.Split()
	_, known := limits[kind]
	return known && validBlob.MatchString(string(b))
}

// An Entry is a line of the list.
type Entry struct {
	Blob    Blob      `json:"blob"`
	Written time.Time `json:"written"`
}

// A Shelf is where blobs lie. It is given valid names only, and its error for one that it does not
// have is fs.ErrNotExist.
type Shelf interface {
	Get(ctx context.Context, blob Blob) (content io.ReadCloser, size int64, err error)
	Has(ctx context.Context, blob Blob) error
	// Put returns once the blob is durable, and changes nothing if content fails.
	Put(ctx context.Context, blob Blob, content io.Reader) error
	Copy(ctx context.Context, from, to Blob) error
	// Delete succeeds if there is no such blob.
	Delete(ctx context.Context, blob Blob) error
	List(ctx context.Context, each func(Entry) error) error
}
