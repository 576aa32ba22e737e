package logs

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Output is cut into pieces within the limit, and nothing but line endings is lost.
func FuzzCutLine(f *testing.F) {
	f.Add(uint16(MaxLine-1), "€\r\n\nlast\r")
	endings := strings.NewReplacer("\r", "", "\n", "")
	f.Fuzz(func(t *testing.T, padding uint16, output string) {
		output = strings.Repeat("x", int(padding)) + output
		var joined []byte
		for text, rest, ok := cutLine([]byte(output), true); ok; text, rest, ok = cutLine(rest, true) {
			if joined = append(joined, text...); len(text) > MaxLine || slices.Contains(text, '\n') {
				t.Fatalf("got a line of %d bytes: %.80q", len(text), text)
			}
		}
		if endings.Replace(string(joined)) != endings.Replace(output) {
			t.Error("some of the output is lost")
		}
	})
}

// Whatever a crash has left at the end of a file, the lines before it and those written later can be read.
func FuzzDamagedFile(f *testing.F) {
	f.Add([]byte("\x00\x00{\"time\":\"2020-01-01T00:00:00Z\",\"text\":\"x\"}\nnull\n{\"text\":\"cut"))
	f.Fuzz(func(t *testing.T, damage []byte) {
		dir := t.TempDir()
		s, err := open(dir, defaultLimits)
		if err != nil {
			t.Fatal(err)
		}
		write(s, "a", "before")
		s.Close()
		files, _ := onDisk(t, dir)
		stored, _ := os.ReadFile(files[0])
		if err := os.WriteFile(files[0], append(stored, damage...), 0o600); err != nil {
			t.Fatal(err)
		}
		s = openStore(t, dir, defaultLimits)
		write(s, "a", "after")
		if got := texts(t, s, query("a")); len(got) < 2 || got[0] != "before" || got[len(got)-1] != "after" {
			t.Errorf("got %q", got)
		}
	})
}
