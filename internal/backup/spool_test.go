package backup

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"slices"
	"testing"
)

func TestASpoolGivesBackWhatPassedItsMemoryAndLeavesNoFile(t *testing.T) {
	s, data := &spool{dir: t.TempDir()}, make([]byte, inMemory+3<<20)
	defer s.close()
	_, _ = rand.Read(data)
	for chunk := range slices.Chunk(data, 1_000_000) {
		if _, err := s.Write(chunk); err != nil {
			t.Fatal(err)
		}
	}
	files, _ := os.ReadDir(s.dir)
	if held := s.head.Len(); held > inMemory+1<<20 || len(files) > 0 {
		t.Errorf("%d bytes are in memory, and the folder has %v", held, files)
	}
	if got, err := io.ReadAll(s.reader()); err != nil || !bytes.Equal(got, data) {
		t.Errorf("%d of %d bytes came back: %v", len(got), len(data), err)
	}
}
