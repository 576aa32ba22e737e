package build

import (
	"bytes"
	"slices"
	"strings"
)

const (
	// Compilers name the cause first and installers last, so a status quotes both ends of the output.
	excerptHead, excerptTail = 1500, 2500

	warningPrefix           = "rouse: warning: "
	maxWarnings, maxWarning = 10, 500
)

// An excerpt keeps both ends of what is written to it, and the warnings.
type excerpt struct {
	head, tail []byte
	cut        bool
	line       []byte // the start of the present one
	warnings   []string
}

func (e *excerpt) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		e.line = append(e.line, part[:min(len(part), maxWarning-len(e.line))]...)
		if part[len(part)-1] != '\n' {
			continue
		}
		if text, ok := bytes.CutPrefix(e.line, []byte(warningPrefix)); ok && len(e.warnings) < maxWarnings {
			e.warnings = append(e.warnings, readable(text))
		}
		e.line = e.line[:0]
	}
	room := min(len(p), excerptHead-len(e.head))
	e.head, e.tail = append(e.head, p[:room]...), append(e.tail, p[room:]...)
	if over := len(e.tail) - excerptTail; over > 0 {
		e.tail, e.cut = slices.Delete(e.tail, 0, over), true
	}
	return len(p), nil
}

func (e *excerpt) String() string {
	if e.cut {
		return readable(e.head) + "\n[…]\n" + readable(e.tail)
	}
	return readable(slices.Concat(e.head, e.tail))
}

func readable(text []byte) string {
	return strings.ToValidUTF8(string(bytes.TrimSpace(text)), "\uFFFD")
}
