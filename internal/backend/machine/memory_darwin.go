package machine

import "golang.org/x/sys/unix"

// Memory returns the machine's memory, in bytes.
func Memory() (int64, error) {
	size, err := unix.SysctlUint64("hw.memsize")
	return int64(size), err
}
