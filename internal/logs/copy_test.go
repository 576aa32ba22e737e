package logs

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func TestCopyCutsOutputIntoLines(t *testing.T) {
	full := strings.Repeat("x", MaxLine)
	for name, c := range map[string]struct {
		output string
		want   []string
	}{
		"endings":                 {"a\nb\r\n\nlast", []string{"a", "b", "", "last"}},
		"markup and quotes":       {"<a href=\"x\">\t\x1b[0m\n", []string{"<a href=\"x\">\t\x1b[0m"}},
		"not UTF-8":               {"a\xffb\n", []string{"a\ufffdb"}},
		"at the limit":            {full + "\r\nnext\n", []string{full, "next"}},
		"over the limit":          {full + full + "y\n", []string{full, full, "y"}},
		"a letter over the limit": {full[1:] + "€\n", []string{full[1:], "€"}},
		"a return over the limit": {full + "\ry\n", []string{full, "\ry"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := openStore(t, t.TempDir(), defaultLimits)
			s.Copy(source("at-once"), "stdout", strings.NewReader(c.output))
			s.Copy(source("bytewise"), "stdout", iotest.OneByteReader(strings.NewReader(c.output)))
			expect(t, s, query("at-once"), c.want...)
			expect(t, s, query("bytewise"), c.want...)
		})
	}
}

func TestALineSaysWhenAndWhereItWasWritten(t *testing.T) {
	s := openStore(t, t.TempDir(), small)
	start := time.Now()
	s.Copy(source("hello"), "stderr", io.MultiReader(strings.NewReader("last words"), iotest.ErrReader(errors.New("broken"))))
	var got Line
	if err := s.Read(t.Context(), query("hello"), func(l Line) error { got = l; return nil }, nil); err != nil {
		t.Fatal(err)
	}
	want := Line{Time: got.Time, Namespace: "default", Service: "hello", Revision: "r1", Instance: "i1", Container: "app", Stream: "stderr", Text: "last words"}
	if got != want || got.Time.Before(start) || got.Time.After(time.Now()) {
		t.Errorf("got %+v, want %+v at about %v", got, want, start)
	}
}

func TestAFloodStaysWithinTheLimit(t *testing.T) {
	l := limits{segment: 256 << 10, service: 1 << 20, total: 1 << 30}
	s := openStore(t, t.TempDir(), l)
	// Empty lines and control characters grow most when they are stored.
	flood := strings.Repeat("\n", 30_000) + strings.Repeat("\x01", 300_000) + "\nend\n"
	s.Copy(source("hello"), "stdout", strings.NewReader(flood))
	if _, charged := onDisk(t, s.dir); charged > l.service || charged < l.service/2 {
		t.Errorf("%d bytes are stored, want most of %d and no more", charged, l.service)
	}
	q := query("hello")
	q.Tail = new(1)
	expect(t, s, q, "end")
}

func TestOutputThatCannotBeStoredIsStillRead(t *testing.T) {
	dir := t.TempDir()
	closed := openStore(t, dir+"/closed", small)
	closed.Close()
	for service, s := range map[string]*Store{"hello": closed, "../../out": openStore(t, dir+"/open", small)} {
		output := strings.NewReader(strings.Repeat("line\n", 10_000))
		s.Copy(source(service), "stdout", output)
		if output.Len() > 0 {
			t.Errorf("%s: %d bytes were left unread", service, output.Len())
		}
	}
	if files, _ := onDisk(t, dir); len(files) > 0 {
		t.Errorf("wrote %v", files)
	}
}
