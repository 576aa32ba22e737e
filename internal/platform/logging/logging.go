// Package logging sets up the log of a process that runs controllers.
package logging

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// libraryLevel is the least that Kubernetes's libraries must report for it to be logged.
var libraryLevel slog.LevelVar

// MuteLibraries is for a stop, which cuts API requests short. The libraries take each for an error.
func MuteLibraries() { libraryLevel.Set(slog.LevelError + 1) }

// To sends the process's log to w. Kubernetes's libraries narrate their work at the level
// of information, so only their errors are let through.
func To(w io.Writer) {
	slog.SetDefault(slog.New(slog.NewTextHandler(w, nil)))
	libraryLevel.Set(slog.LevelError)
	errorsOnly := logr.FromSlogHandler(ownFaults{slog.NewTextHandler(w, &slog.HandlerOptions{Level: &libraryLevel})})
	klog.SetLogger(errorsOnly)
	ctrllog.SetLogger(errorsOnly)
}

// ownFaults drops the alarms that the API raises for what clients do: a value of the wrong type in
// a manifest, whose author is told, and leaving in the middle of a watch, a build's output or a call.
type ownFaults struct{ slog.Handler }

var clientsDoings = []string{"failed to update managedFields", "Failed to encode watch event", "Timeout or abort while handling"}

func (h ownFaults) Handle(ctx context.Context, r slog.Record) error {
	// logr does not ask whether errors are enabled.
	if !h.Enabled(ctx, r.Level) || slices.ContainsFunc(clientsDoings, func(text string) bool { return strings.Contains(r.Message, text) }) {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}

func (h ownFaults) WithAttrs(attrs []slog.Attr) slog.Handler {
	return ownFaults{h.Handler.WithAttrs(attrs)}
}
