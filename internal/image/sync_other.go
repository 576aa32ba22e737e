//go:build !linux

package image

import "golang.org/x/sys/unix"

// syncTree makes everything under a folder durable.
func syncTree(string) error { return unix.Sync() }
