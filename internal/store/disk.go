package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"rouse.dev/rouse/internal/disk"
)

// A Disk is a shelf in a folder, for one server at a time.
type Disk struct{ blobs, scratch string }

// OpenDisk removes what an earlier run left half written.
func OpenDisk(dir string) (*Disk, error) {
	scratch, err := Scratch(dir)
	if err != nil {
		return nil, err
	}
	d := &Disk{blobs: filepath.Join(dir, "blobs"), scratch: scratch}
	return d, errors.Join(os.MkdirAll(d.blobs, 0o700), disk.Sync(dir))
}

// Scratch returns an empty folder in dir.
func Scratch(dir string) (string, error) {
	scratch := filepath.Join(dir, "scratch")
	if err := errors.Join(os.RemoveAll(scratch), os.MkdirAll(scratch, 0o700)); err != nil {
		return "", fmt.Errorf("%w: mount a volume at %s that the user %d can write", err, dir, os.Getuid())
	}
	return scratch, nil
}

func (d *Disk) path(blob Blob) string { return filepath.Join(d.blobs, string(blob)) }

// Get opens a blob.
func (d *Disk) Get(_ context.Context, blob Blob) (io.ReadCloser, int64, error) {
	file, err := os.Open(d.path(blob))
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// Has returns nil for a blob that exists.
func (d *Disk) Has(_ context.Context, blob Blob) error {
	_, err := os.Stat(d.path(blob))
	return err
}

// Put writes a blob aside, and then gives it its name.
func (d *Disk) Put(_ context.Context, blob Blob, content io.Reader) error {
	file, err := os.CreateTemp(d.scratch, "")
	if err != nil {
		return err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return d.publish(file.Name(), blob)
}

// Copy makes a hard link where the volume has them, as no blob is ever changed in place.
func (d *Disk) Copy(ctx context.Context, from, to Blob) error {
	link := filepath.Join(d.scratch, rand.Text())
	defer func() { _ = os.Remove(link) }()
	if os.Link(d.path(from), link) == nil && os.Chtimes(link, time.Time{}, time.Now()) == nil {
		return d.publish(link, to)
	}
	content, _, err := d.Get(ctx, from)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	return d.Put(ctx, to, content)
}

func (d *Disk) publish(made string, blob Blob) error {
	kind := filepath.Dir(d.path(blob))
	if err := os.MkdirAll(kind, 0o700); err != nil {
		return err
	}
	if err := os.Rename(made, d.path(blob)); err != nil {
		return err
	}
	return errors.Join(disk.Sync(kind), disk.Sync(filepath.Dir(kind)), disk.Sync(d.blobs))
}

// Delete removes a blob.
func (d *Disk) Delete(_ context.Context, blob Blob) error {
	if err := os.Remove(d.path(blob)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// List passes each blob to each.
func (d *Disk) List(_ context.Context, each func(Entry) error) error {
	return fs.WalkDir(os.DirFS(d.blobs), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !Blob(path).Valid() {
			return err
		}
		if info, err := entry.Info(); err == nil { // or else it has just been deleted
			return each(Entry{Blob(path), info.ModTime()})
		}
		return nil
	})
}
