package footprint

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// dropPages spares any mapping that could be written, or has been by the loader, as that would be lost.
func dropPages(files []string) {
	maps, _ := os.ReadFile("/proc/self/smaps")
	var start, end uintptr
	var chosen bool
	for line := range strings.Lines(string(maps)) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			_, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "/")
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			chosen = err == nil && !strings.Contains(fields[1], "w") && slices.Contains(files, "/"+path)
		case fields[0] == "Anonymous:":
			chosen = chosen && fields[1] == "0"
		case chosen && fields[0] == "Swap:" && fields[1] == "0":
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
