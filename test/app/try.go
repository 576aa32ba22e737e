package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"
)

// try says in one line each whether a path can be opened, or a TCP address called.
func try(targets []string) string {
	var lines strings.Builder
	for _, target := range targets {
		var opened io.Closer
		var err error
		if strings.HasPrefix(target, "/") {
			opened, err = os.Open(target)
		} else {
			opened, err = net.DialTimeout("tcp", target, 20*time.Second)
		}
		if err == nil {
			must(opened.Close())
			fmt.Fprintln(&lines, target, "open")
		} else {
			fmt.Fprintln(&lines, target, err)
		}
	}
	return lines.String()
}
