//go:build linux

// Package hostroot makes the file system of a container that runs on the host's toolchain: a
// skeleton of folders and links, and a list of the host's paths to mount into it.
package hostroot

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"rouse.dev/rouse/internal/backend"
)

// The bases are patterns for what a toolchain may take for granted, in Debian's layout and Fedora's.
var (
	RunBase = []string{
		"/lib/*-linux-*", "/usr/lib/*-linux-*", "/lib64", "/usr/lib64", "/lib/ld-*", "/lib64/ld-*", "/etc/ld.so.cache",
		"/bin/sh", "/usr/bin/env", "/usr/share/zoneinfo",
		// Not /etc/ssl or /etc/pki as a whole, which hold the machine's private keys.
		"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/usr/lib/ssl", "/usr/share/ca-certificates", "/usr/local/share/ca-certificates",
		"/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf", "/etc/pki/ca-trust/extracted", "/etc/pki/java",
		"/etc/crypto-policies/back-ends", "/usr/share/crypto-policies",
	}
	BuildBase = append([]string{
		"/bin", "/sbin", "/lib", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/libexec", "/usr/include", "/usr/share", "/etc/alternatives",
	}, RunBase...)
)

var ownFiles = map[string]string{
	"/etc/passwd":        fmt.Sprintf("root:x:0:0::/tmp:/bin/sh\nfunction:x:%d:%[1]d::/tmp:/bin/sh\n", backend.FunctionUser),
	"/etc/group":         fmt.Sprintf("root:x:0:\nfunction:x:%d:\n", backend.FunctionUser),
	"/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}

// A Store keeps a skeleton for each layout that the toolchains have had since it was opened.
type Store struct {
	dir, data string
	mu        sync.Mutex
}

// Open empties dir. No container will get the folder data.
func Open(dir, data string) (*Store, error) {
	return &Store{dir: dir, data: data}, os.RemoveAll(dir)
}

// Close removes the skeletons.
func (s *Store) Close() error { return os.RemoveAll(s.dir) }

// Get returns a skeleton in which the paths, and those that match base, lead where they do on the
// host once the mounts are in place. Paths that do not exist are left out.
func (s *Store) Get(base, paths []string) (skeleton string, mounts []string, err error) {
	l := layout{dirs: map[string]bool{"/": true, "/etc": true}, links: map[string]string{}}
	for _, pattern := range base {
		matches, _ := filepath.Glob(pattern)
		paths = slices.Concat(paths, matches)
	}
	guards := guarded(s.data)
	for _, path := range paths {
		if target, ok := l.follow(path); ok {
			if err := check(path, target, guards); err != nil {
				return "", nil, err
			}
			l.mounts = append(l.mounts, target)
		}
	}
	l.dropInner()
	skeleton = filepath.Join(s.dir, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, l)))[:16])
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err = os.Stat(skeleton); errors.Is(err, fs.ErrNotExist) {
		if err = l.write(skeleton); err != nil {
			err = errors.Join(fmt.Errorf("preparing the toolchain's file system: %w", err), os.RemoveAll(skeleton))
		}
	}
	return skeleton, l.mounts, err
}

// write goes through no link, as each path of a layout is a real one.
func (l *layout) write(root string) (err error) {
	for _, dir := range slices.Sorted(maps.Keys(l.dirs)) {
		err = errors.Join(err, os.MkdirAll(root+dir, 0o755), os.Chmod(root+dir, 0o755))
	}
	files := maps.Clone(ownFiles)
	for _, mount := range l.mounts {
		if !l.dirs[mount] {
			files[mount] = ""
		}
	}
	for path, content := range files {
		err = errors.Join(err, os.WriteFile(root+path, []byte(content), 0o644), os.Chmod(root+path, 0o644))
	}
	for path, target := range l.links {
		if _, own := files[path]; !own {
			err = errors.Join(err, os.Symlink(target, root+path))
		}
	}
	return err
}
