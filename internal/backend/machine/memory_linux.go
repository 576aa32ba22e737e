package machine

import "golang.org/x/sys/unix"

// Memory returns the machine's memory, in bytes.
func Memory() (int64, error) {
	var info unix.Sysinfo_t
	err := unix.Sysinfo(&info)
	return int64(info.Totalram) * int64(info.Unit), err
}
