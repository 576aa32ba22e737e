//go:build linux

package platform

import (
	"io"
	"log/slog"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// libraryLevel is the least that Kubernetes's libraries must report for it to be logged.
var libraryLevel slog.LevelVar

// muteLibraries is for a stop, which cuts API requests short. The libraries take each for an error.
func muteLibraries() { libraryLevel.Set(slog.LevelError + 1) }

// SetLogging sends the process's log to w. Kubernetes's libraries narrate their work at the level
// of information, so only their errors are let through.
func SetLogging(w io.Writer) {
	slog.SetDefault(slog.New(slog.NewTextHandler(w, nil)))
	libraryLevel.Set(slog.LevelError)
	errorsOnly := logr.FromSlogHandler(slog.NewTextHandler(w, &slog.HandlerOptions{Level: &libraryLevel}))
	klog.SetLogger(errorsOnly)
	ctrllog.SetLogger(errorsOnly)
}
