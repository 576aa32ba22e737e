package textfile

import (
	"bytes"
	"testing"
	"unicode/utf8"
)

// What a parser is handed is UTF-8 with one kind of line break.
func FuzzDecodeYAML(f *testing.F) {
	for _, seed := range []string{"a: 1\r\nb: [&x {c: 2}, *x]\r---\n<<: {}", "\xff\xfea\x00:\x00", `{"a":1}{"a":1,"a":2}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := DecodeYAML(data)
		if err != nil {
			return
		}
		if !utf8.Valid(text) || bytes.ContainsAny(text, "\r\x00") {
			t.Errorf("got %q", text)
		}
	})
}
