package image

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAnArchiveMayReachEachLimit(t *testing.T) {
	manifest := func(size int) entry {
		const text = `[{"Config":"config","RepoTags":["app:v1"]}]`
		return file("manifest.json", text+strings.Repeat(" ", max(0, size-len(text))))
	}
	config := func(size int) entry {
		text := fmt.Sprintf(`{"os":"linux","architecture":%q,"rootfs":{"type":"layers"}}`, platform.Architecture)
		return file("config", text+strings.Repeat(" ", max(0, size-len(text))))
	}
	for name, c := range map[string]struct {
		limit   int
		archive func(n int) []byte
	}{
		"layers": {128, func(n int) []byte { return saved(imageOf(slices.Repeat([][]byte{tarOf()}, n)...), "app:v1") }},
		"files": {20_000, func(n int) []byte {
			return tarOf(append(slices.Repeat([]entry{folder("d")}, n-2), manifest(0), config(0))...)
		}},
		"manifest":      {8 << 20, func(n int) []byte { return tarOf(manifest(n), config(0)) }},
		"configuration": {8 << 20, func(n int) []byte { return tarOf(manifest(0), config(n)) }},
	} {
		_, at := newStore(t).Load(t.Context(), bytes.NewReader(c.archive(c.limit)), "")
		_, over := newStore(t).Load(t.Context(), bytes.NewReader(c.archive(c.limit+1)), "")
		if at != nil || !strings.Contains(fmt.Sprint(over), "limit") {
			t.Errorf("%s: at the limit %v, and over it %v", name, at, over)
		}
	}
}
