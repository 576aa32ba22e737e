package build

import (
	"strings"
	"testing"
	"unicode/utf8"
)

// A Procfile's line gains one exec between two words, or stays as it is.
func FuzzProcfile(f *testing.F) {
	f.Add("worker: a\r\nweb: A='b c' ./run \"$PORT\" 2>&1 && B=1 sh start.sh; x")
	f.Fuzz(func(t *testing.T, procfile string) {
		match := webLine.FindStringSubmatch(procfile)
		if match == nil {
			return
		}
		line, got := match[1], withExec(match[1])
		if strings.ContainsAny(line, "\r\n") {
			t.Fatalf("the line is %q", line)
		}
		for at := 0; got != line; at++ {
			if at == len(line) {
				t.Fatalf("%q has become %q", line, got)
			}
			if got == line[:at]+"exec "+line[at:] && (at == 0 || strings.ContainsAny(line[at-1:at], " \t\f&;")) {
				return
			}
		}
	})
}

// A build's output gives an excerpt of valid text within its bounds, however it is split into writes.
func FuzzExcerpt(f *testing.F) {
	f.Add(warningPrefix+"a\xff\nb\n", uint8(200), uint16(5))
	f.Fuzz(func(t *testing.T, text string, times uint8, at uint16) {
		output := []byte(strings.Repeat(text, int(times)))
		var whole, parts excerpt
		_, _ = whole.Write(output)
		_, _ = parts.Write(output[:min(int(at), len(output))])
		_, _ = parts.Write(output[min(int(at), len(output)):])
		got := whole.String()
		if got != parts.String() || strings.Join(whole.warnings, "\n") != strings.Join(parts.warnings, "\n") ||
			!utf8.ValidString(got) || utf8.RuneCountInString(got) > excerptHead+excerptTail+5 || len(whole.warnings) > maxWarnings {
			t.Errorf("got %q with %q, and in parts %q with %q", got, whole.warnings, parts.String(), parts.warnings)
		}
	})
}
