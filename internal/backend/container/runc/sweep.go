//go:build linux

package runc

import (
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	sweepers = 4
	// killedGrace is how long killed processes may take to leave their cgroups.
	killedGrace = 2 * time.Second
)

// Sweep kills and removes every container, also those of runtimes that are no longer listed.
func (h *Host) Sweep() error {
	h.parent.kill()
	var group errgroup.Group
	group.SetLimit(sweepers)
	h.sweepOthers(&group)
	runc := h.runtimes[""]
	left, err := os.ReadDir(runc.root)
	for _, entry := range left {
		group.Go(func() error {
			err := runc.do("delete", "--force", entry.Name())
			// runc does not sync its record, so a power cut can leave one that it cannot read.
			if state, _ := os.ReadFile(filepath.Join(runc.root, entry.Name(), "state.json")); err != nil && !json.Valid(state) {
				return os.RemoveAll(filepath.Join(runc.root, entry.Name()))
			}
			return err
		})
	}
	if err := errors.Join(err, group.Wait()); err != nil {
		return err
	}
	err = h.parent.remove()
	for end := time.Now().Add(killedGrace); errors.Is(err, unix.EBUSY) && time.Now().Before(end); err = h.parent.remove() {
		time.Sleep(10 * time.Millisecond)
	}
	if err = errors.Join(err, os.RemoveAll(h.others)); err != nil {
		slog.Warn("cannot remove all that the containers had", "error", err)
	}
	return nil
}

// sweepOthers lets each runtime remove what only it knows of. One that fails must not keep the server
// from starting, as its processes have been killed.
func (h *Host) sweepOthers(group *errgroup.Group) {
	classes, _ := os.ReadDir(h.others)
	for _, class := range classes {
		records, _ := os.ReadDir(h.other(class.Name(), "").records)
		for _, record := range records {
			group.Go(func() (err error) {
				r := h.other(class.Name(), "")
				if r.program, err = os.Readlink(filepath.Join(r.records, record.Name())); err == nil {
					err = r.do("delete", "--force", record.Name())
				}
				if err != nil {
					slog.Warn("a runtime cannot remove its old container, whose processes have been killed", "runtime", class.Name(), "error", err)
				}
				return nil
			})
		}
	}
}
