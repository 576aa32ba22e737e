package datadir

import (
	"bytes"
	"os"

	"rouse.dev/rouse/internal/disk"
)

// bootFile names the boot during which a server runs. One that stops removes it.
const bootFile = "rouse.boot"

// BeginRun calls distrust if the machine has gone down under the last server, which may have lost what it had
// not synced. It then also empties run/, whose records name processes and cgroups of another boot.
func (d *Dir) BeginRun(distrust func() error) error {
	now := bootID()
	last, err := os.ReadFile(d.Path(bootFile))
	if err == nil && bytes.Equal(last, now) {
		return nil
	}
	if err == nil {
		if err := disk.RemoveTree(d.Path("run")); err != nil {
			return unusable(err)
		}
		if err := distrust(); err != nil {
			return err
		}
	}
	return WriteFile(d.Path(bootFile), now)
}

// EndRun is for a server that has left nothing behind.
func (d *Dir) EndRun() error { return os.RemoveAll(d.Path(bootFile)) }
