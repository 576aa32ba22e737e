//go:build linux

package runc

import (
	"maps"
	"path"
	"testing"
)

func FuzzMembership(f *testing.F) {
	const listed = "9:name=systemd:/a\n4:cpu,cpuacct:/b:c\n0::/\n"
	if got, want := parseMembership(listed), (membership{"systemd": "/a", "cpu": "/b:c", "cpuacct": "/b:c", "": "/"}); !maps.Equal(got, want) {
		f.Errorf("got %v, want %v", got, want)
	}
	f.Add(listed)
	f.Fuzz(func(t *testing.T, listed string) {
		for controller, cgroup := range parseMembership(listed) {
			if !path.IsAbs(cgroup) {
				t.Errorf("the cgroup of %q is %q", controller, cgroup)
			}
		}
	})
}
