package probe

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// A socket that listens is found, whatever else the kernel's table holds.
func FuzzListening(f *testing.F) {
	f.Add("sl local_address rem_address st\n0: 00000000 0 0A\n1: 0100007F:1F90 00000000:0000 01", uint16(8080))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, table string, port uint16) {
		if err := os.WriteFile(filepath.Join(dir, "tcp6"), fmt.Appendf(nil, "%s\n 9: 00000000:%04X 00000000:0000 0A 0", table, port), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := Listening(dir); !slices.Contains(got, port) {
			t.Errorf("got %v", got)
		}
	})
}
