package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

// quiet is how long files must stay as they are to count as saved.
const quiet = 50 * time.Millisecond

// A Watcher tells when files, or what would be packed of folders, have changed. It must be closed.
type Watcher struct {
	paths  []string
	events *fsnotify.Watcher
	seen   string
	newest string
}

// Watch starts from the present state of the paths.
func Watch(paths ...string) (w *Watcher, err error) {
	w = &Watcher{paths: paths}
	if w.events, err = fsnotify.NewWatcher(); err != nil {
		return nil, fmt.Errorf("cannot watch files: %w", err)
	}
	if w.seen, err = w.scan(); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Newest returns the file that was changed last.
func (w *Watcher) Newest() string { return w.newest }

// Close ends the watch.
func (w *Watcher) Close() { _ = w.events.Close() }

// Next returns once the paths have changed and come to rest. An event only prompts a look, so it
// does not matter how an editor saves, or that events are lost.
func (w *Watcher) Next(ctx context.Context) error {
	var look <-chan time.Time
	for last := w.seen; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.events.Events:
		case <-w.events.Errors:
		case <-look:
			now, err := w.scan()
			if look = nil; err != nil {
				return err
			}
			if now == last && now != w.seen {
				w.seen = now
				return nil
			}
			if last = now; now == w.seen {
				continue
			}
		}
		if look == nil {
			look = time.After(quiet)
		}
	}
}

// scan sums up the state of the paths, and watches each folder before it reads it.
func (w *Watcher) scan() (string, error) {
	state := sha256.New()
	var failure error
	var latest time.Time
	watch := func(folder string) {
		if err := w.events.Add(folder); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			failure = fmt.Errorf("cannot watch %s (%w); list large folders in .gitignore", folder, err)
		}
	}
	note := func(path string, info fs.FileInfo) error {
		if fmt.Fprintln(state, path, info.Mode()); info.IsDir() {
			watch(path)
		} else {
			fmt.Fprintln(state, info.Size(), info.ModTime().UnixNano())
			if info.ModTime().After(latest) {
				latest, w.newest = info.ModTime(), path
			}
		}
		return failure
	}
	for _, path := range w.paths {
		watch(filepath.Dir(filepath.Clean(path))) // a save may replace the file, and a build the folder
		real, err := realPath(path)
		var info fs.FileInfo
		if err == nil {
			info, err = os.Stat(real)
		}
		if err == nil {
			err = note(real, info)
		}
		if err == nil && info.IsDir() {
			err = walk(real, note)
		} else if err == nil {
			watch(filepath.Dir(real))
		}
		fmt.Fprintln(state, err) // what cannot be read is a state too, and the deploy reports it
	}
	return string(state.Sum(nil)), failure
}
