package logs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// small gives a segment about eight short lines, and a service three segments.
var small = limits{segment: 1 << 10, service: 3 * (1<<10 + segmentOverhead), total: 1 << 20}

func openStore(t *testing.T, dir string, l limits) *Store {
	t.Helper()
	s, err := open(dir, l)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func source(service string) Source {
	return Source{Namespace: "default", Service: service, Revision: "r1", Instance: "i1", Container: "app"}
}

func query(service string) Query { return Query{Namespace: "default", Service: service} }

// write stores each line by a write of its own.
func write(s *Store, service string, lines ...string) {
	for _, line := range lines {
		s.Copy(source(service), "stdout", strings.NewReader(line+"\n"))
	}
}

func numbered(from, to int) (lines []string) {
	for i := from; i < to; i++ {
		lines = append(lines, fmt.Sprint("line ", i))
	}
	return lines
}

func texts(t *testing.T, s *Store, q Query) (got []string) {
	t.Helper()
	err := s.Read(t.Context(), q, func(l Line) error {
		got = append(got, l.Text)
		return nil
	}, nil)
	if err != nil && !errors.Is(err, ErrNoLogs) {
		t.Fatal(err)
	}
	return got
}

func expect(t *testing.T, s *Store, q Query, want ...string) {
	t.Helper()
	if got := texts(t, s, q); !slices.Equal(got, want) {
		t.Errorf("%s has %.80q, want %.80q", q.Service, got, want)
	}
}

// onDisk returns the files under dir, and what they count against the limits.
func onDisk(t *testing.T, dir string) (files []string, charged int64) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		info, err := d.Info()
		if err == nil {
			files, charged = append(files, path), charged+info.Size()+segmentOverhead
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files, charged
}

func TestAServiceKeepsItsNewestLinesWithinItsLimit(t *testing.T) {
	s := openStore(t, t.TempDir(), small)
	write(s, "quiet", "still here")
	write(s, "noisy", numbered(0, 200)...)

	files, charged := onDisk(t, filepath.Join(s.dir, "default", "noisy"))
	if len(files) != 3 || charged > small.service {
		t.Errorf("%d files take %d bytes, want 3 within %d", len(files), charged, small.service)
	}
	kept := len(texts(t, s, query("noisy")))
	if kept < 10 {
		t.Errorf("only %d lines are kept", kept)
	}
	expect(t, s, query("noisy"), numbered(200-kept, 200)...)
	expect(t, s, query("quiet"), "still here")
}

func TestTheTotalLimitRemovesWhatWasWrittenLongestAgo(t *testing.T) {
	l := small
	l.total = 3 * (l.segment + segmentOverhead)
	s := openStore(t, t.TempDir(), l)
	for _, service := range []string{"a", "b", "c", "a", "d"} {
		write(s, service, "hello")
	}
	expect(t, s, query("a"), "hello", "hello")
	expect(t, s, query("d"), "hello")
	if _, err := os.Stat(filepath.Join(s.dir, "default", "b")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder of b is left: %v", err)
	}
	if len(s.services) != 3 {
		t.Errorf("%d services are in memory, want 3", len(s.services))
	}
}

func TestReopeningKeepsLinesOrderAndLimits(t *testing.T) {
	dir := t.TempDir()
	for run := range 6 {
		s := openStore(t, dir, small)
		write(s, "hello", numbered(run, run+1)...)
		expect(t, s, query("hello"), numbered(max(0, run-2), run+1)...)
		s.Close()
	}
	if _, charged := onDisk(t, dir); charged > small.service {
		t.Errorf("%d bytes are stored, over the limit of %d", charged, small.service)
	}
}

func TestReopeningPassesOverHalfALineAndStrayFiles(t *testing.T) {
	dir := t.TempDir()
	write(openStore(t, dir, small), "hello", "whole", "torn")
	files, charged := onDisk(t, dir)
	if err := errors.Join(
		os.Truncate(files[0], charged-segmentOverhead-5),
		os.WriteFile(filepath.Join(dir, "default", "hello", "notes.jsonl"), []byte("{}\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "default", "hello", "1.jsonl"), []byte("{}\n"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	s := openStore(t, dir, small)
	write(s, "hello", "after")
	expect(t, s, query("hello"), "whole", "after")
}

func TestWritingGoesOnWhenSomeoneClearsTheFiles(t *testing.T) {
	for name, clear := range map[string]func(file string) error{
		"removed": func(file string) error { return os.RemoveAll(filepath.Dir(file)) },
		"emptied": func(file string) error { return os.Truncate(file, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			s := openStore(t, t.TempDir(), small)
			write(s, "hello", "before")
			files, _ := onDisk(t, s.dir)
			if err := clear(files[0]); err != nil {
				t.Fatal(err)
			}
			write(s, "hello", "after")
			expect(t, s, query("hello"), "after")
		})
	}
}

func TestWritingGoesOnWhenSomeoneRemovesSeveralSegments(t *testing.T) {
	s := openStore(t, t.TempDir(), small)
	write(s, "hello", "short", strings.Repeat("x", int(small.segment)-200))
	if err := os.RemoveAll(filepath.Join(s.dir, "default")); err != nil {
		t.Fatal(err)
	}
	write(s, "hello", "after")
	expect(t, s, query("hello"), "after")
}

func TestWritingResumesAfterTheDiskRefused(t *testing.T) {
	s := openStore(t, t.TempDir(), small)
	obstacle := filepath.Join(s.dir, "default")
	if err := os.WriteFile(obstacle, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	write(s, "hello", "dropped")
	if s.total != 0 || len(s.services) != 0 {
		t.Errorf("a failed write left %d bytes and %d services on the books", s.total, len(s.services))
	}
	if err := os.Remove(obstacle); err != nil {
		t.Fatal(err)
	}
	write(s, "hello", "kept")
	expect(t, s, query("hello"), "kept")
}

func TestConcurrentWritersKeepTheirOwnOrder(t *testing.T) {
	s := openStore(t, t.TempDir(), limits{segment: 4 << 10, service: 1 << 20, total: 1 << 20})
	instances := []string{"i1", "i2", "i3", "i4"}
	var writers sync.WaitGroup
	for _, instance := range instances {
		writers.Go(func() {
			src := source("hello")
			src.Instance = instance
			for _, line := range numbered(0, 100) {
				s.Copy(src, "stdout", strings.NewReader(line))
			}
		})
	}
	writers.Wait()
	for _, instance := range instances {
		q := query("hello")
		q.Instance = instance
		expect(t, s, q, numbered(0, 100)...)
	}
}
