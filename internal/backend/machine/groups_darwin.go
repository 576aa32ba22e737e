package machine

import (
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// readGroups asks ps, as the system's own calls for this need cgo.
func readGroups() (usages, error) {
	ps := exec.Command("/bin/ps", "-A", "-S", "-o", "pid=", "-o", "pgid=", "-o", "rss=", "-o", "time=")
	ps.Env = []string{"LC_ALL=C"}
	output, err := ps.Output()
	groups := usages{}
	for line := range strings.Lines(string(output)) {
		var pid, group int
		var kibibytes int64
		var minutes, seconds float64
		if _, err := fmt.Sscan(strings.Replace(line, ":", " ", 1), &pid, &group, &kibibytes, &minutes, &seconds); err == nil {
			groups.add(pid, group, time.Duration((60*minutes+seconds)*float64(time.Second)), kibibytes<<10)
		}
	}
	return groups, err
}
