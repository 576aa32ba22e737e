package names

import (
	"strings"
	"testing"
)

// The hashes come from md5sum.
func TestChild(t *testing.T) {
	a := func(n int) string { return strings.Repeat("a", n) }
	s := func(n int) string { return strings.Repeat("s", n) }
	for _, c := range []struct{ name, parent, suffix, want string }{
		{"short", "hello", "-00001", "hello-00001"},
		{"exact fit", a(57), "-00001", a(57) + "-00001"},
		{"one over", a(58), "-00001", a(25) + "dc2f2f2462a0d72358b2f99389458606-00001"},
		{"suffix of 30", a(40), s(30), "a4697843037d962f62a5a429e611e0f5f" + s(30)},
		{"suffix of 31", a(40), s(31), a(31) + "6d148816979155a3172676ed7b0fdc29"},
		{"short parent", "a", s(63), "aac4b2509e6efafc74be4a69f872d55ed" + s(30)},
		{"cut at a dash", a(29), "s-" + s(40), a(29) + "7c28dbd42ede7887ee1f765d297a47e5s"},
	} {
		if got := Child(c.parent, c.suffix); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
