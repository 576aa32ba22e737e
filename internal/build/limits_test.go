package build

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
)

func TestAnUploadAndAnOutputMayHaveTheirSizes(t *testing.T) {
	s, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	zeros, err := os.Open("/dev/zero")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = zeros.Close() }()
	// A wrong checksum is found after the size, and spares the disk a sync.
	for over, want := range []func(error) bool{
		func(err error) bool { return errors.As(err, new(ChecksumError)) }, func(err error) bool { return errors.Is(err, ErrTooLarge) },
	} {
		if _, err := s.PutSource("default", Checksum(nil), io.LimitReader(zeros, int64(256<<20+over))); !want(err) {
			t.Errorf("an upload %d over the limit: %v", over, err)
		}
		output, err := s.NewOutput("default", "f")
		if err != nil {
			t.Fatal(err)
		}
		_, _ = output.Write(make([]byte, 4<<20+over))
		_ = output.Close()
		var kept bytes.Buffer
		if err := s.Follow(t.Context(), "default", "f", &kept, func() {}); err != nil || strings.HasSuffix(kept.String(), OutputCut) != (over > 0) {
			t.Errorf("an output %d over the limit: %d bytes, with error %v", over, kept.Len(), err)
		}
	}
}
