package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"syscall"

	"rouse.dev/rouse/internal/apistatus"
)

// Path is where Handler serves.
const Path = "/apis/rouse.dev/v1/images"

// Listing is the answer to a list or a load.
type Listing struct {
	Items []Info `json:"items"`
}

// Handler serves the store at Path, and leaves authentication to its caller. GET lists, POST loads
// the archive in the body (named by the parameter "name", if any) and DELETE prunes. inUse is as
// for Prune, and loaded is called after each load that succeeds.
func Handler(s *Store, inUse func(context.Context) ([]string, error), loaded func()) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != Path {
			apistatus.Write(w, http.StatusNotFound, "images are served at "+Path)
			return
		}
		query, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			apistatus.Write(w, http.StatusBadRequest, "cannot read the query: "+err.Error())
			return
		}
		// To ignore dryRun or a selector would remove or replace what the client meant to keep.
		for key := range query {
			if r.Method != http.MethodGet && key != "timeout" && (key != "name" || r.Method != http.MethodPost) {
				apistatus.Write(w, http.StatusBadRequest, fmt.Sprintf("images take no parameter %q with %s", key, r.Method))
				return
			}
		}
		var answer any
		switch r.Method {
		case http.MethodGet:
			answer = Listing{Items: s.List()}
		case http.MethodPost:
			if r.ContentLength > MaxSize {
				apistatus.Write(w, http.StatusRequestEntityTooLarge, "cannot load the archive: "+errTooLarge.Error())
				return
			}
			infos, err := s.Load(r.Context(), r.Body, query.Get("name"))
			if err != nil {
				writeLoadError(w, err)
				return
			}
			loaded()
			answer = Listing{Items: infos}
		case http.MethodDelete:
			pruned, err := s.Prune(r.Context(), inUse)
			if errors.Is(err, ErrHeld) {
				apistatus.Write(w, http.StatusConflict, err.Error())
				return
			} else if err != nil {
				apistatus.Write(w, http.StatusInternalServerError, err.Error())
				return
			}
			answer = pruned
		default:
			w.Header().Set("Allow", "GET, POST, DELETE")
			apistatus.Write(w, http.StatusMethodNotAllowed, "images take GET, POST and DELETE")
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer)
	})
}

func writeLoadError(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, errTooLarge):
		apistatus.Write(w, http.StatusRequestEntityTooLarge, err.Error())
	case errors.Is(err, syscall.ENOSPC):
		apistatus.Write(w, http.StatusInsufficientStorage, err.Error())
	default:
		apistatus.Write(w, http.StatusBadRequest, err.Error())
	}
}
