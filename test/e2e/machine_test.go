//go:build linux

package e2e

import (
	"bytes"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/nftables"

	"rouse.dev/rouse/internal/testenv"
)

// children returns the command line and environment of each child process of the server.
// Containers are its children, parked or running. On the cluster they are the children of any process.
func (u *user) children() (found []string) {
	parent := "[0-9]*"
	if !onCluster {
		parent = strconv.Itoa(u.cmd.Process.Pid)
	}
	lists, _ := filepath.Glob("/proc/" + parent + "/task/*/children")
	for _, list := range lists {
		pids, _ := os.ReadFile(list)
		for pid := range strings.FieldsSeq(string(pids)) {
			command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
			environment, _ := os.ReadFile("/proc/" + pid + "/environ")
			found = append(found, string(command)+string(environment))
		}
	}
	return found
}

// programs counts the running programs of a revision, whose name must be unique on the server.
func (u *user) programs(revision string) (n int) {
	for _, child := range u.children() {
		if strings.Contains(child, "\x00K_REVISION="+revision+"\x00") {
			n++
		}
	}
	return n
}

// traces lists what the machine holds of the server with this ID, by kind.
func (u *user) traces(id string) map[string][]string {
	found := map[string][]string{}
	note := func(kind, name string, ours bool) {
		if ours {
			found[kind] = append(found[kind], name)
		}
	}
	processes, _ := filepath.Glob("/proc/[0-9]*/cgroup")
	for _, path := range processes {
		cgroups, _ := os.ReadFile(path)
		note("process", path, bytes.Contains(cgroups, []byte("/rouse-"+id+"-")))
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		note("cgroup", path, err == nil && strings.HasPrefix(entry.Name(), "rouse-"+id))
		return nil
	})
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	u.must(err)
	for line := range strings.Lines(string(mounts)) {
		note("mount", line, strings.Contains(line, u.data()))
	}
	links, err := net.Interfaces()
	u.must(err)
	for _, link := range links {
		note("link", link.Name, strings.HasPrefix(link.Name, "rouse"+id))
	}
	tables, err := new(nftables.Conn).ListTables()
	u.must(err)
	for _, table := range tables {
		note("table", table.Name, table.Name == "rouse-"+id)
	}
	for line := range strings.Lines(u.iptables("-S")) {
		note("rule", line, strings.Contains(line, "rouse"+id))
	}
	return found
}

func (u *user) iptables(args ...string) string {
	u.t.Helper()
	output, err := exec.Command(testenv.Tool(u.t, "iptables"), append([]string{"-w"}, args...)...).CombinedOutput()
	if err != nil {
		u.t.Fatalf("iptables %v: %v: %s", args, err, output)
	}
	return string(output)
}
