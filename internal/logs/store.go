// Package logs keeps the output of instances on disk, where it outlives them and their revisions.
//
// A service's lines go to NAMESPACE/SERVICE/NUMBER.jsonl, one JSON object each. Numbers rise across
// the whole store, so a reader's place stays meaningful whatever is removed around it. Writers hold
// no file between writes, and never wait for a reader.
package logs

import (
	"cmp"
	"container/list"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"rouse.dev/rouse/internal/disk"
)

// limits are in bytes.
type limits struct {
	segment, service, total int64
}

var defaultLimits = limits{segment: 2 << 20, service: 20 << 20, total: 1 << 30}

// segmentOverhead is charged for each file, which makes the total bound their number too.
const segmentOverhead = 4 << 10

// validName matches the names of Kubernetes objects that can be a namespace or a service.
var validName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$`)

// Store is a folder of logs. It is safe for concurrent use within one process.
type Store struct {
	// Disk, if not nil, says when the disk is full. It is set before any use.
	Disk *disk.Guard

	dir    string
	limits limits
	closed chan struct{}

	mu       sync.Mutex
	services map[key]*service // those with a segment or a follower
	byAge    list.List        // every *segment, the one written longest ago first
	total    int64
	last     uint64 // the highest segment number so far
	failing  bool   // whether the last write failed
}

type key struct{ namespace, name string }

type service struct {
	segments  []*segment // oldest first
	size      int64
	followers int
	grown     chan struct{} // made by a follower that waits, closed by the next write
}

// segment is one file.
type segment struct {
	key    key
	number uint64
	size   int64 // of the whole lines written; readers look no further
	sealed bool  // has a successor, or is from an earlier run, which may have left half a line
	age    *list.Element
}

// Open opens or creates the store in dir.
func Open(dir string) (*Store, error) { return open(dir, defaultLimits) }

func open(dir string, l limits) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the log folder: %w", err)
	}
	files, err := fs.Glob(os.DirFS(dir), "*/*/*.jsonl")
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, limits: l, closed: make(chan struct{}), services: map[key]*service{}}
	var found []*segment
	written := map[*segment]time.Time{}
	for _, file := range files {
		parts := strings.Split(strings.TrimSuffix(file, ".jsonl"), "/")
		number, err := strconv.ParseUint(parts[2], 10, 64)
		if err != nil {
			continue
		}
		seg := &segment{key: key{parts[0], parts[1]}, number: number, sealed: true}
		info, err := os.Stat(s.path(seg))
		if err != nil || s.path(seg) != filepath.Join(dir, file) { // a stray 1.jsonl is not segment 1
			continue
		}
		seg.size, written[seg] = info.Size(), info.ModTime()
		found = append(found, seg)
	}
	slices.SortFunc(found, func(a, b *segment) int { return cmp.Compare(a.number, b.number) })
	for _, seg := range found {
		s.addLocked(seg)
	}
	slices.SortStableFunc(found, func(a, b *segment) int { return written[a].Compare(written[b]) })
	for _, seg := range found {
		s.byAge.MoveToBack(seg.age)
	}
	return s, nil
}

// Close ends every follower. Output that is copied afterwards is read and dropped.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.isClosed() {
		close(s.closed)
	}
}

func (s *Store) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

func (s *Store) path(seg *segment) string {
	return filepath.Join(s.dir, seg.key.namespace, seg.key.name, fmt.Sprintf("%012d.jsonl", seg.number))
}

// append stores whole lines, or drops them if the disk will not take them.
func (s *Store) append(k key, lines []byte) {
	if s.Disk.Room() != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isClosed() {
		return
	}
	err := s.appendLocked(k, lines)
	if errors.Is(err, fs.ErrNotExist) {
		err = s.appendLocked(k, lines) // someone removed or emptied the file; this begins another
	}
	if err != nil && !s.failing {
		slog.Warn("dropping the output of instances until it can be written again", "error", err)
	}
	s.failing = err != nil
}

func (s *Store) appendLocked(k key, lines []byte) error {
	svc, n := s.serviceLocked(k), int64(len(lines))
	var seg *segment
	if len(svc.segments) > 0 {
		seg = svc.segments[len(svc.segments)-1]
	}
	if seg == nil || seg.sealed || seg.size+n > s.limits.segment {
		if seg != nil {
			seg.sealed = true // followers never come back to it, even if its successor goes
		}
		seg = &segment{key: k, number: s.last + 1}
		s.addLocked(seg)
	}
	if err := writeAt(s.path(seg), lines, seg.size); err != nil {
		if seg.size == 0 || errors.Is(err, fs.ErrNotExist) {
			s.removeLocked(seg)
		}
		return err
	}
	seg.size += n
	svc.size += n
	s.total += n
	s.byAge.MoveToBack(seg.age)
	for svc.size > s.limits.service {
		s.removeLocked(svc.segments[0])
	}
	for s.total > s.limits.total {
		s.removeLocked(s.byAge.Front().Value.(*segment))
	}
	if svc.grown != nil {
		close(svc.grown)
		svc.grown = nil
	}
	return nil
}

// writeAt writes at an offset, so that what a failed write left behind is overwritten. A file that
// ends before the offset counts as gone, since the gap would spoil the line written after it.
func writeAt(path string, data []byte, offset int64) error {
	flags := os.O_WRONLY
	if offset == 0 {
		flags |= os.O_CREATE
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
	}
	f, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return err
	}
	info, err := f.Stat()
	if err == nil && info.Size() < offset {
		err = fs.ErrNotExist
	}
	if err == nil {
		_, err = f.WriteAt(data, offset)
	}
	return errors.Join(err, f.Close())
}

func (s *Store) serviceLocked(k key) *service {
	if s.services[k] == nil {
		s.services[k] = &service{}
	}
	return s.services[k]
}

func (s *Store) forgetIfUnusedLocked(k key) {
	if svc := s.services[k]; len(svc.segments) == 0 && svc.followers == 0 {
		delete(s.services, k)
	}
}

func (s *Store) addLocked(seg *segment) {
	svc := s.serviceLocked(seg.key)
	svc.segments = append(svc.segments, seg)
	svc.size += seg.size + segmentOverhead
	s.total += seg.size + segmentOverhead
	seg.age = s.byAge.PushBack(seg)
	s.last = seg.number
}

func (s *Store) removeLocked(seg *segment) {
	svc := s.services[seg.key]
	svc.segments = slices.DeleteFunc(svc.segments, func(other *segment) bool { return other == seg })
	svc.size -= seg.size + segmentOverhead
	s.total -= seg.size + segmentOverhead
	s.byAge.Remove(seg.age)
	s.forgetIfUnusedLocked(seg.key)

	path := s.path(seg)
	_ = os.Remove(path)
	// The service's folder and then the namespace's go too, if that leaves them empty.
	for range 2 {
		path = filepath.Dir(path)
		_ = syscall.Rmdir(path)
	}
}
