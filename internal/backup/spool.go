package backup

import (
	"bytes"
	"io"
	"os"

	"rouse.dev/rouse/internal/disk"
)

// inMemory is enough for most platforms' events, which can so be copied off a full disk.
const inMemory = 32 << 20

// A spool keeps bytes for a while: the first in memory, and the rest in a file that has no name.
type spool struct {
	dir  string
	disk *disk.Guard

	head bytes.Buffer
	tail *os.File
	size int64
}

func (s *spool) Write(p []byte) (n int, err error) {
	defer func() { s.size += int64(n) }()
	if s.size < inMemory {
		return s.head.Write(p)
	}
	if err := s.disk.Room(); err != nil {
		return 0, err
	}
	if s.tail == nil {
		if s.tail, err = os.CreateTemp(s.dir, "backup"); err != nil {
			return 0, err
		}
		if err := os.Remove(s.tail.Name()); err != nil {
			return 0, err
		}
	}
	return s.tail.Write(p)
}

func (s *spool) reader() io.Reader {
	if s.tail == nil {
		return &s.head
	}
	return io.MultiReader(&s.head, io.NewSectionReader(s.tail, 0, s.size-int64(s.head.Len())))
}

func (s *spool) close() { _ = s.tail.Close() }
