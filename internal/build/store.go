// Package build turns a function's source into an artifact: a folder of code that is ready to run.
//
// The store keeps everything by namespace, and shares nothing between two:
//
//	NAMESPACE/sources/HEX                   uploads and downloads, by checksum
//	NAMESPACE/artifacts/HEX/root/kubeless   built code, with artifact.json beside root
//	NAMESPACE/installs/HEX                  installed dependencies, which artifacts link to
//	NAMESPACE/caches/HEX                    the tools' own caches, by toolchain
//	NAMESPACE/outputs/FUNCTION              the last build's output
//
// An entry appears whole, by a rename from .tmp, and its time is that of its last use.
package build

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"rouse.dev/rouse/internal/disk"
)

// The folders of a namespace.
const sources, artifacts, installs, caches, outputs = "sources", "artifacts", "installs", "caches", "outputs"

const (
	scratch      = ".tmp"
	artifactFile = "artifact.json"
	// codeDir is below an artifact's root, which is a layer of a container's file system.
	codeDir = "kubeless"
)

// Mount is where a container has the code.
const Mount = "/" + codeDir

var (
	validDigest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	validLabel  = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
)

// An Artifact is built code.
type Artifact struct {
	// Name is a digest of all that went into the build.
	Name string `json:"name"`
	// Source is the source's checksum, and Version the toolchain's version.
	Source  string `json:"source"`
	Version string `json:"version,omitempty"`
	// Command starts it, in its folder.
	Command  []string `json:"command"`
	Warnings []string `json:"warnings,omitempty"`
	// Installs are the keys of the installs that it was made from.
	Installs []string `json:"installs,omitempty"`
}

// A Store is the sources and built code of one server.
type Store struct {
	// Disk, if not nil, says when the disk is full. It is set before any use.
	Disk *disk.Guard

	dir string
	// imported are the installs that ImportInstalls has brought.
	imported map[string]bool

	// mu keeps a collection from taking what has just been found or is being built.
	mu       sync.Mutex
	backups  int                // under way
	building map[string]int     // by namespace
	writing  map[string]*Output // by path
}

// Open removes what an earlier run left half done.
func Open(dir string) (*Store, error) {
	tmp := filepath.Join(dir, scratch)
	if err := errors.Join(disk.RemoveTree(tmp), os.MkdirAll(tmp, 0o700)); err != nil {
		return nil, fmt.Errorf("opening the folder of functions: %w", err)
	}
	dir, err := filepath.EvalSymlinks(dir)
	return &Store{dir: dir, building: map[string]int{}, writing: map[string]*Output{}}, err
}

func (s *Store) path(namespace, kind, name string) string {
	return filepath.Join(s.dir, namespace, kind, strings.TrimPrefix(name, "sha256:"))
}

func (s *Store) tempDir() (string, error) { return os.MkdirTemp(filepath.Join(s.dir, scratch), "") }

// use reports whether an entry exists, and keeps it from being collected for a while.
func (s *Store) use(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return os.Chtimes(path, time.Time{}, time.Now()) == nil
}

// publish gives a finished, durable file or folder its name. An entry that is there already was
// made from the same inputs, and stays.
func (s *Store) publish(made, path string) error {
	s.mu.Lock()
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.Rename(made, path))
	s.mu.Unlock()
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	for dir := filepath.Dir(path); err == nil && len(dir) >= len(s.dir); dir = filepath.Dir(dir) { // any may be new
		err = syncPath(dir)
	}
	return err
}

// Find returns the artifact that Build would, if it needs no work, and otherwise nil.
func (s *Store) Find(r *Request) *Artifact {
	return s.Artifact(r.Namespace, r.Name())
}

// Artifact returns nil for a name that the store does not have.
func (s *Store) Artifact(namespace, name string) *Artifact {
	if !validLabel.MatchString(namespace) || !validDigest.MatchString(name) || !s.use(s.path(namespace, artifacts, name)) {
		return nil
	}
	return readArtifact(s.path(namespace, artifacts, name))
}

func readArtifact(dir string) (artifact *Artifact) {
	text, _ := os.ReadFile(filepath.Join(dir, artifactFile))
	if json.Unmarshal(text, &artifact) != nil {
		return nil
	}
	return artifact
}

// Root returns a folder that holds an artifact as its only entry, kubeless.
func (s *Store) Root(namespace, name string) (string, error) {
	if s.Artifact(namespace, name) == nil {
		return "", fmt.Errorf("this server has no built code %.71s in the namespace %s: deploy the Function, not its Service", name, namespace)
	}
	return filepath.Join(s.path(namespace, artifacts, name), "root"), nil
}
