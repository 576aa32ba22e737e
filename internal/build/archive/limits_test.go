package archive

import (
	"archive/tar"
	"errors"
	"testing"
)

func TestBuiltCodeMayReachEachLimit(t *testing.T) {
	for name, c := range map[string]struct{ entries, size int64 }{"files": {500_000, 0}, "bytes": {4, 1 << 30}} {
		var total tally
		for range c.entries {
			if err := total.add(&tar.Header{Size: c.size}); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
		if err := total.add(&tar.Header{Size: min(c.size, 1)}); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: one more gives %v", name, err)
		}
	}
}
