//go:build !linux

package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// allocate does nothing: APFS writes every change to new blocks, so none can be set aside.
func allocate(*os.File, int64, int64) error { return nil }

// SyncTree makes everything under a folder durable.
func SyncTree(string) error { return unix.Sync() }
