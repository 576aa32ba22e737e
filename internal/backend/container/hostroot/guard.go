//go:build linux

package hostroot

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/sys/user"
)

// The accounts of people. Those of programs have homes such as /usr/sbin.
const firstPerson, lastPerson = 1000, 60000

// A guard is a folder that no mount may be or contain.
type guard struct {
	path, what string
	// sealed says that no mount may lie inside it either.
	sealed bool
}

func guarded(data string) (guards []guard) {
	add := func(what string, sealed bool, paths ...string) {
		for _, path := range paths {
			if target, err := filepath.EvalSymlinks(path); err == nil {
				guards = append(guards, guard{target, what, sealed})
			}
		}
	}
	add("the machine's own folder", false, "/", "/etc", "/tmp", "/run")
	add("the machine's own folder", true, "/proc", "/sys", "/dev")
	add("Rouse's data folder", true, data)
	add("the private keys in", true, "/etc/ssl/private", "/etc/pki/tls/private", "/etc/ssh")
	homes, _ := filepath.Glob("/home/*")
	people, _ := user.ParsePasswdFileFilter("/etc/passwd", func(u user.User) bool { return u.Uid >= firstPerson && u.Uid <= lastPerson })
	for _, person := range people {
		homes = append(homes, person.Home)
	}
	add("the home folder", false, append(homes, "/root", os.Getenv("HOME"))...)
	return guards
}

// check refuses a path whose target would show a container what is not a toolchain's.
func check(path, target string, guards []guard) error {
	for _, g := range guards {
		if within(g.path, target) || g.sealed && within(target, g.path) {
			return fmt.Errorf("the toolchain needs %s, which would expose %s %s: keep the two apart, or run `rouse up --runtime-images`", path, g.what, g.path)
		}
	}
	return nil
}
