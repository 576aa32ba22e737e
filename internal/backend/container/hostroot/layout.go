//go:build linux

package hostroot

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is how many Linux follows in one path.
const maxLinks = 40

// A layout is what was met on the way to some paths of the host. No path in it leads through a link.
type layout struct {
	dirs   map[string]bool
	links  map[string]string
	mounts []string
}

// follow walks a path as the kernel does, and returns where it ends.
func (l *layout) follow(path string) (at string, ok bool) {
	at = "/"
	for rest, links := strings.Split(path, "/"), 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		if l.dirs[next] {
			at = next
			continue
		}
		info, err := os.Lstat(next)
		if err != nil {
			return "", false
		}
		if info.Mode().Type() != fs.ModeSymlink {
			at = next
			if info.IsDir() {
				l.dirs[at] = true
			}
			continue
		}
		target, err := os.Readlink(next)
		links++
		if err != nil || links > maxLinks {
			return "", false
		}
		l.links[next] = target
		if filepath.IsAbs(target) {
			at = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return at, true
}

// dropInner leaves out the mounts that another brings along.
func (l *layout) dropInner() {
	var outer []string
	for _, mount := range slices.Sorted(slices.Values(l.mounts)) {
		if !slices.ContainsFunc(outer, func(other string) bool { return within(mount, other) }) {
			outer = append(outer, mount)
		}
	}
	l.mounts = outer
}

// within reports whether a path is dir, or lies in it.
func within(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}
