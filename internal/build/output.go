package build

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	// MaxOutput bounds what is kept of one build's output. The status still quotes the end of a longer one.
	MaxOutput = 4 << 20
	// OutputCut ends an output that was longer.
	OutputCut = "\n[The rest of the output is left out.]\n"
)

// An Output is the text of a function's last build. One goroutine at a time writes it.
type Output struct {
	store *Store
	file  *os.File
	size  int
	// grown is closed at the next write, and nil after the end. The store's lock guards it.
	grown chan struct{}
}

// NewOutput replaces a function's output. Those who follow the earlier one keep to it. It must be closed.
func (s *Store) NewOutput(namespace, function string) (*Output, error) {
	if err := s.Disk.Room(); err != nil {
		return nil, PlaceError{err}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	path := s.path(namespace, outputs, function)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.RemoveAll(path)); err != nil {
		return nil, s.blameDisk(err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, s.blameDisk(err)
	}
	s.writing[path] = &Output{store: s, file: file, grown: make(chan struct{})}
	return s.writing[path], nil
}

// Write never fails: a build is worth more than its output.
func (o *Output) Write(p []byte) (int, error) {
	if o.size > MaxOutput {
		return len(p), nil
	}
	_, _ = o.file.Write(p)
	if o.size += len(p); o.size > MaxOutput {
		_, _ = o.file.WriteString(OutputCut)
	}
	o.store.mu.Lock()
	defer o.store.mu.Unlock()
	close(o.grown)
	o.grown = make(chan struct{})
	return len(p), nil
}

// Close ends the output, and so those who follow it.
func (o *Output) Close() error {
	err := o.file.Close()
	o.store.mu.Lock()
	defer o.store.mu.Unlock()
	close(o.grown)
	if o.grown = nil; o.store.writing[o.file.Name()] == o {
		delete(o.store.writing, o.file.Name())
	}
	return err
}

// Follow copies a function's output from its start to the end of its build, and calls flush before
// each wait. The error is fs.ErrNotExist if there is none.
func (s *Store) Follow(ctx context.Context, namespace, function string, w io.Writer, flush func()) error {
	if !validLabel.MatchString(namespace) || !validLabel.MatchString(function) {
		return fs.ErrNotExist
	}
	path := s.path(namespace, outputs, function)
	s.mu.Lock()
	output := s.writing[path]
	file, err := os.Open(path)
	s.mu.Unlock()
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for {
		var grown chan struct{}
		if output != nil {
			s.mu.Lock()
			grown = output.grown
			s.mu.Unlock()
		}
		if _, err := io.Copy(w, file); err != nil || grown == nil {
			return err
		}
		flush()
		select {
		case <-grown:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
