package unpack

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAnArchiveMayReachEachLimit(t *testing.T) {
	limits := Limits{Bytes: 1000, Entries: 100}
	for name, c := range map[string]struct {
		limit   int
		entries func(n int) []entry
	}{
		"bytes": {1000, func(n int) []entry {
			return []entry{{name: "a", content: "0"}, {name: "b", content: strings.Repeat("0", n-1)}}
		}},
		"entries": {100, func(n int) []entry { return slices.Repeat([]entry{{name: "same"}}, n) }},
		"depth":   {64, func(n int) []entry { return []entry{{name: strings.Repeat("d/", n-1) + "f"}} }},
	} {
		try := func(open format, archive []byte) error {
			root, err := os.OpenRoot(t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = root.Close() }()
			return open(t.Context(), root, io.NewSectionReader(bytes.NewReader(archive), 0, int64(len(archive))), limits)
		}
		for n, fits := range map[int]bool{c.limit: true, c.limit + 1: false} {
			if tarErr, zipErr := try(Tar, tarOf(c.entries(n)...)), try(Zip, zipOf(c.entries(n)...)); (tarErr == nil) != fits || (zipErr == nil) != fits {
				t.Errorf("%s of %d: as tar %v, and as zip %v", name, n, tarErr, zipErr)
			}
		}
	}
}
