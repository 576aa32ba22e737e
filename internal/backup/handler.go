package backup

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"rouse.dev/rouse/internal/apistatus"
	"rouse.dev/rouse/internal/disk"
)

const (
	// Path is where Handler serves.
	Path = "/apis/rouse.dev/v1/backup"
	// FailureTrailer says why an archive that has begun has no end.
	FailureTrailer = "Rouse-Failure"

	// stall is how long a client may take nothing. Meanwhile it keeps the disk from being tidied.
	stall = time.Minute
)

// Handler answers GET with what take writes, to one client at a time. It leaves authorisation to its
// caller: an archive gives full control of the platform.
func Handler(take func(context.Context, io.Writer) error) http.Handler {
	var taking sync.Mutex
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != Path:
			apistatus.Write(w, http.StatusNotFound, "a backup is served at "+Path)
		case r.Method != http.MethodGet:
			w.Header().Set("Allow", http.MethodGet)
			apistatus.Write(w, http.StatusMethodNotAllowed, "a backup can only be read; `rouse restore` makes a data folder of one")
		case !taking.TryLock():
			apistatus.Write(w, http.StatusConflict, "another backup is under way; try again when it has ended")
		default:
			defer taking.Unlock()
			serve(w, r, take)
		}
	})
}

func serve(w http.ResponseWriter, r *http.Request, take func(context.Context, io.Writer) error) {
	w.Header().Set("Content-Type", "application/zstd")
	w.Header().Set("Cache-Control", "no-store")
	client := &impatient{w: w}
	switch err := take(r.Context(), client); {
	case err == nil, r.Context().Err() != nil:
	case client.begun:
		slog.Warn("a backup has failed", "error", err)
		w.Header().Set(http.TrailerPrefix+FailureTrailer, strings.Join(strings.Fields(err.Error()), " "))
	case disk.Exhausted(err):
		apistatus.Write(w, http.StatusInsufficientStorage, err.Error())
	default:
		apistatus.Write(w, http.StatusServiceUnavailable, err.Error())
	}
}

type impatient struct {
	w     http.ResponseWriter
	begun bool
}

func (i *impatient) Write(p []byte) (int, error) {
	control := http.NewResponseController(i.w)
	if err := control.SetWriteDeadline(time.Now().Add(stall)); err != nil {
		return 0, err
	}
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	i.begun = true
	return i.w.Write(p)
}
