package workload

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestArgumentsMayReachEachLimit(t *testing.T) {
	word := func(size int) []string { return []string{strings.Repeat("x", size)} }
	full := slices.Repeat(word(64<<10), 32)
	for name, c := range map[string]struct{ at, over []string }{
		"one": {word(128<<10 - 1), word(128 << 10)}, "all": {full, slices.Concat(full, word(1))},
	} {
		_, at := Env{}.Command(&corev1.Container{Command: c.at}, nil, nil)
		_, over := Env{}.Command(&corev1.Container{Command: c.over}, nil, nil)
		if at != nil || over == nil {
			t.Errorf("%s: at the limit %v, and over it %v", name, at, over)
		}
	}
}
