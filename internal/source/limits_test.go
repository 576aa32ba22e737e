package source

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASourceMayHaveItsSize(t *testing.T) {
	file := filepath.Join(t.TempDir(), "main.py")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for size, fits := range map[int64]bool{256 << 20: true, 256<<20 + 1: false} {
		if err := os.Truncate(file, size); err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{file, filepath.Dir(file)} {
			s, err := Open(t.Context(), path)
			if err == nil {
				s.Close()
			}
			if (err == nil) != fits || !fits && !strings.Contains(err.Error(), limit) {
				t.Errorf("%s with %d bytes: %v", path, size, err)
			}
		}
	}
}
