// Package backup copies a running platform into an archive, and makes a data folder of one.
package backup

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"rouse.dev/rouse/internal/apiserver/etcd"
	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/backup/archive"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/datadir"
	"rouse.dev/rouse/internal/disk"
	"rouse.dev/rouse/internal/image"
)

// The folders of an archive. All but the first are those of a data folder.
const snapshots, keys, certificates, images, functions, claims = "snapshots", "pki", "certs", "images", "functions", "claims"

const objectsFile, streamsFolder = snapshots + "/etcd.db", snapshots + "/events"

// A Source is the parts of a running platform.
type Source struct {
	Dir       *datadir.Dir
	Disk      *disk.Guard
	Objects   *etcd.Member
	Images    *image.Store
	Functions *build.Store
	Backlog   *backlog.Store
	Storage   *embedded.Server
	Version   string
}

// Take writes an archive of the objects as they are now. Whatever those name was stored before them, and
// nothing is removed from before that moment until it has been copied. So the archive has it.
func (s Source) Take(ctx context.Context, to io.Writer) error {
	defer s.Images.Hold()()
	defer s.Functions.Hold()()
	resume := s.Backlog.Hold()
	defer resume()
	objects := s.Objects.Snapshot()
	closeObjects := sync.OnceValue(objects.Close)
	defer func() { _ = closeObjects() }()
	header := archive.Header{DataFormat: datadir.Format, Version: s.Version, Taken: time.Now().UTC(), Root: os.Geteuid() == 0}

	// Deliveries wait for this, so it does not go at the client's pace.
	events := &spool{dir: s.Dir.Path("run"), disk: s.Disk}
	defer events.close()
	sizes, err := s.saveStreams(ctx, events)
	if resume(); err != nil {
		return fmt.Errorf("copying the stored events: %w", err)
	}

	w, err := archive.NewWriter(to, header)
	if err != nil {
		return err
	}
	file, err := w.Create(objectsFile, objects.Size())
	if err == nil {
		_, err = objects.WriteTo(file)
	}
	if err := cmp.Or(err, closeObjects()); err != nil {
		return err
	}
	if err := addStreams(w, events.reader(), sizes); err != nil {
		return err
	}
	if err := s.addFiles(w); err != nil {
		return err
	}
	return w.Close()
}

func (s Source) saveStreams(ctx context.Context, to *spool) (sizes []int64, err error) {
	if !s.Storage.Used() {
		return nil, nil
	}
	names, err := s.Backlog.Streams(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		before := to.size
		if err := s.Storage.Save(ctx, name, to); err != nil {
			return nil, err
		}
		sizes = append(sizes, to.size-before)
	}
	return sizes, nil
}

func addStreams(w *archive.Writer, from io.Reader, sizes []int64) error {
	for i, size := range sizes {
		file, err := w.Create(fmt.Sprint(streamsFolder, "/", i), size)
		if err == nil {
			_, err = io.CopyN(file, from, size)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s Source) addFiles(w *archive.Writer) error {
	name, index, layers, err := s.Images.Contents()
	if err == nil {
		err = w.Bytes(images+"/"+name, index)
	}
	code, codeErr := s.Functions.Contents()
	if err := cmp.Or(err, codeErr); err != nil {
		return err
	}
	trees := []string{keys, certificates}
	for _, layer := range layers {
		trees = append(trees, images+"/"+layer)
	}
	for _, folder := range code {
		trees = append(trees, functions+"/"+folder)
	}
	for _, tree := range append(trees, claims) {
		if err := w.Tree(s.Dir.Path(), tree, tree == claims); err != nil {
			return err
		}
	}
	return nil
}
