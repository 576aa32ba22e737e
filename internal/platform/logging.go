package platform

import (
	"io"
	"log/slog"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// SetLogging sends the process's log to w. Kubernetes's libraries narrate their work at the level
// of information, so only their errors are let through.
func SetLogging(w io.Writer) {
	slog.SetDefault(slog.New(slog.NewTextHandler(w, nil)))
	errorsOnly := logr.FromSlogHandler(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelError}))
	klog.SetLogger(errorsOnly)
	ctrllog.SetLogger(errorsOnly)
}
