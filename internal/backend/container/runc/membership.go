//go:build linux

package runc

import (
	"os"
	"path"
	"strings"
)

const cgroupRoot = "/sys/fs/cgroup"

// A membership is the cgroups of a process, by controller. That of v2 is under the empty name.
type membership map[string]string

// membershipOf takes a process's number, or "self".
func membershipOf(process string) (membership, error) {
	listed, err := os.ReadFile("/proc/" + process + "/cgroup")
	return parseMembership(string(listed)), err
}

func parseMembership(listed string) membership {
	m := membership{}
	for line := range strings.SplitSeq(listed, "\n") {
		fields := strings.SplitN(line, ":", 3)
		if len(fields) < 3 || !path.IsAbs(fields[2]) {
			continue
		}
		for controller := range strings.SplitSeq(fields[1], ",") {
			m[strings.TrimPrefix(controller, "name=")] = fields[2]
		}
	}
	return m
}

// mountOf returns the folder of a controller's cgroups.
func mountOf(controller string) string {
	if controller == "" && !Unified() {
		controller = "unified"
	}
	return path.Join(cgroupRoot, controller)
}

// folder finds a cgroup for the server, whose membership m is. It returns "" if there is none.
func (m membership) folder(controller, cgroup string) string {
	mount := mountOf(controller)
	// In a container, the mount itself may be the server's cgroup.
	for _, dir := range []string{path.Join(mount, cgroup), path.Join(mount, strings.TrimPrefix(cgroup, m[controller]))} {
		if _, err := os.Stat(dir); err == nil {
			return dir
		}
	}
	return ""
}
