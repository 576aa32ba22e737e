// Package disk shares out the room on the data folder's disk. New data is refused while some is still
// free. What keeps the platform serving, and what frees room, may then draw on a reserve: a file that no
// other program can take, and which is given up a little at a time, since one may be waiting for it.
//
// It also has the ways to sync and remove files that the stores share.
package disk

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

const (
	// ReserveFile is in the guarded folder.
	ReserveFile = "reserve"

	// New data needs lowWater bytes and fewInodes free, beside a whole reserve.
	reserveSize, lowWater = 64 << 20, 64 << 20
	fewInodes             = 256
	// The last of the reserve is for starts, each of which takes what it lacks of startRoom.
	startShare, startRoom = 12 << 20, 4 << 20
	// Chore is enough for a few instances to start, or for a prune to record its work.
	Chore = 2 << 20
)

// A FullError says what to do about a full disk. It matches syscall.ENOSPC.
type FullError struct{ Dir string }

func (e FullError) Error() string {
	return fmt.Sprintf("the server's disk that holds %s is full: free %d MiB there, as with `rouse delete` and `rouse image prune`, and Rouse takes writes again",
		e.Dir, (reserveSize+lowWater)>>20)
}

func (FullError) Unwrap() error { return syscall.ENOSPC }

// Exhausted reports whether err came of a lack of room.
func Exhausted(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// A Guard watches the disk of one folder. It looks only when it is asked, and so has no goroutine.
// A nil Guard always finds room.
type Guard struct {
	dir string

	mu       sync.Mutex
	reserved int64
	full     bool // as last logged
}

// Open makes room for a start. The caller has locked the folder.
func Open(dir string) *Guard {
	g := &Guard{dir: dir}
	if info, err := os.Stat(g.path()); err == nil {
		g.reserved = min(info.Size(), reserveSize)
	}
	if g.Room() != nil {
		g.draw(startRoom, 0)
	}
	return g
}

func (g *Guard) path() string { return filepath.Join(g.dir, ReserveFile) }

// Room returns a FullError unless the disk can take new data. It refills the reserve when it can.
func (g *Guard) Room() error {
	if g == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	space, missing := Measure(g.dir), reserveSize-g.reserved
	full := space.Free < lowWater+missing || space.Inodes < fewInodes
	if !full && missing > 0 {
		full = Exhausted(g.resizeLocked(reserveSize))
	}
	switch {
	case full && !g.full:
		slog.Warn("the disk is full: services go on, but new data is refused and their output is dropped", "folder", g.dir, "freeMiB", space.Free>>20)
	case g.full && !full:
		slog.Info("the disk has room again", "folder", g.dir)
	}
	if g.full = full; full {
		return FullError{g.dir}
	}
	return nil
}

// Spare sees that so many bytes are free for work that must go on. It returns a FullError if the reserve
// cannot make up for them. Another program may still take them first.
func (g *Guard) Spare(bytes int64) error {
	if g == nil || Measure(g.dir).Usable >= bytes || g.draw(bytes, startShare) {
		return nil
	}
	return FullError{g.dir}
}

func (g *Guard) draw(bytes, leave int64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	lacking := bytes - Measure(g.dir).Usable
	return lacking <= 0 || lacking <= g.reserved-leave && g.resizeLocked(g.reserved-lacking) == nil
}

func (g *Guard) resizeLocked(size int64) error {
	file, err := os.OpenFile(g.path(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if size > g.reserved {
		if err = allocate(file, g.reserved, size); err != nil {
			size = g.reserved // which gives back the part that it got
		}
	}
	if err = errors.Join(err, file.Truncate(size), file.Close()); err == nil {
		g.reserved = size
	}
	return err
}

// Back gives a file the blocks for its first bytes, whatever its length, so that no write to those can find
// the disk full. It makes the file if need be, and may draw on the reserve.
func (g *Guard) Back(path string, bytes int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return g.Explain(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	has := info.Sys().(*syscall.Stat_t).Blocks * 512
	if has >= bytes {
		return nil
	}
	if err := g.Spare(bytes - has); err != nil {
		return err
	}
	// The count includes the file system's own records, so the blocks may end a little sooner.
	return g.Explain(allocate(file, max(has-1<<20, 0), bytes))
}

// Explain puts a FullError in the place of the system's words for one.
func (g *Guard) Explain(err error) error {
	if g != nil && Exhausted(err) {
		return FullError{g.dir}
	}
	return err
}

// Meter returns a reader for data that is on its way to the disk. It fails once there is no Room.
func (g *Guard) Meter(r io.Reader) io.Reader { return &meter{guard: g, r: r} }

type meter struct {
	guard   *Guard
	r       io.Reader
	allowed int
}

func (m *meter) Read(p []byte) (int, error) {
	if m.allowed <= 0 {
		if err := m.guard.Room(); err != nil {
			return 0, err
		}
		m.allowed = 1 << 20
	}
	n, err := m.r.Read(p)
	m.allowed -= n
	return n, err
}
