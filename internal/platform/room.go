package platform

import (
	"io"
	"net/http"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/backend/supervise"
	"rouse.dev/rouse/internal/disk"
	"rouse.dev/rouse/internal/gateway"
)

// A spacedLauncher draws on the disk's reserve for an instance's files. It tries the start in any case.
type spacedLauncher struct {
	*supervise.Launcher
	disk *disk.Guard
}

func (l spacedLauncher) Start(doubt bool, report func(backend.State)) backend.Instance {
	_ = l.disk.Spare(disk.Chore)
	return l.Launcher.Start(doubt, report)
}

func (l spacedLauncher) KeepWarm(on bool) {
	if on {
		_ = l.disk.Spare(disk.Chore)
	}
	l.Launcher.KeepWarm(on)
}

// A spacedWriter leaves the last of the disk to what matters more.
type spacedWriter struct {
	io.Writer
	disk *disk.Guard
}

func (w spacedWriter) Write(p []byte) (int, error) {
	if err := w.disk.Room(); err != nil {
		return 0, err
	}
	return w.Writer.Write(p)
}

// A spacedIntake tells the gateway's clients of a full disk, without its path.
type spacedIntake struct {
	gateway.Intake
	disk *disk.Guard
}

func (in spacedIntake) Publish(w http.ResponseWriter, r *http.Request, queue string) {
	if in.room(w) {
		in.Intake.Publish(w, r, queue)
	}
}

func (in spacedIntake) Defer(w http.ResponseWriter, r *http.Request, to gateway.Async, path, location string) {
	if in.room(w) {
		in.Intake.Defer(w, r, to, path, location)
	}
}

func (in spacedIntake) room(w http.ResponseWriter) bool {
	if in.disk.Room() == nil {
		return true
	}
	w.Header().Set("Retry-After", "10")
	http.Error(w, "the server's disk is full: send it again once its operator has freed some space", http.StatusServiceUnavailable)
	return false
}
