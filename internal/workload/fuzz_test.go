package workload

import (
	"strings"
	"testing"
)

// The model is Kubernetes's rule, read from left to right.
func FuzzExpand(f *testing.F) {
	f.Add("$(A)$$(A)$$$(B)$(NONE)$($(A))$()$(A$$")
	env := Env{"A": "$(B)", "B": "b"}
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > maxVariable/2 {
			return
		}
		var want strings.Builder
		for rest := text; rest != ""; {
			end := strings.IndexByte(rest, ')')
			switch {
			case strings.HasPrefix(rest, "$$"):
				want.WriteByte('$')
				rest = rest[2:]
			case strings.HasPrefix(rest, "$(") && end > 0:
				value, set := env[rest[2:end]]
				if !set {
					value = rest[:end+1]
				}
				want.WriteString(value)
				rest = rest[end+1:]
			default:
				want.WriteByte(rest[0])
				rest = rest[1:]
			}
		}
		if got := env.expand(text); got != want.String() {
			t.Errorf("got %q, want %q", got, &want)
		}
	})
}
