package probe

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// listenState is how the kernel's tables write that of a socket that listens.
const listenState = "0A"

// Listening returns the TCP ports on which something listens, given a process's folder /proc/PID/net.
func Listening(folder string) (ports []uint16) {
	for _, table := range []string{"tcp", "tcp6"} {
		text, _ := os.ReadFile(filepath.Join(folder, table))
		for line := range bytes.Lines(text) {
			if fields := bytes.Fields(line); len(fields) > 3 && string(fields[3]) == listenState {
				_, hex, _ := bytes.Cut(fields[1], []byte(":"))
				port, _ := strconv.ParseUint(string(hex), 16, 16)
				ports = append(ports, uint16(port))
			}
		}
	}
	return ports
}

// NotListening continues a sentence about a program that has the other ports open, and not the wanted one.
func NotListening(wanted uint16, others []uint16) string {
	if len(others) > 0 {
		return fmt.Sprintf("listens on port %d, but requests go to %d: make it listen on $PORT, or set its containerPort (--port) to %[1]d", slices.Min(others), wanted)
	}
	return fmt.Sprintf("does not listen on port %d: make it listen on $PORT, or set its containerPort (--port)", wanted)
}
