package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const prefix = "/blobs/"

type server struct {
	shelf Shelf
	key   Key
	// uploading has the blobs that Pods are writing. One upload for each bounds the room that a token can take.
	uploading sync.Map
}

// Handler serves a shelf to those whose tokens the key has signed.
func Handler(shelf Shelf, key Key) http.Handler { return &server{shelf: shelf, key: key} }

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/healthz" {
		fmt.Fprintln(w, "ok")
		return
	}
	name, found := strings.CutPrefix(r.URL.Path, prefix)
	blob := Blob(name)
	allowed, all := s.key.check(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.Method, blob, time.Now())
	var err error
	switch {
	case !allowed:
		http.Error(w, "the token has expired, is for another blob, or was made with another key: give the store and the controller the same key", http.StatusForbidden)
	case found && blob == "" && r.Method == http.MethodGet:
		err = s.list(w, r)
	case !found || !blob.Valid():
		http.Error(w, "a blob's path is /blobs/NAMESPACE/KIND/NAME", http.StatusBadRequest)
	case r.Method == http.MethodGet:
		err = s.get(w, r, blob)
	case r.Method == http.MethodHead:
		err = s.shelf.Has(r.Context(), blob)
	case r.Method == http.MethodPut:
		err = s.put(w, r, blob, all)
	case r.Method == http.MethodPost:
		err = s.copy(w, r, blob)
	case r.Method == http.MethodDelete:
		err = s.shelf.Delete(r.Context(), blob)
	default:
		http.Error(w, "use GET, HEAD, PUT, POST or DELETE", http.StatusMethodNotAllowed)
	}
	switch tooLarge, isTooLarge := errors.AsType[*http.MaxBytesError](err); {
	case err == nil:
	case isTooLarge:
		http.Error(w, fmt.Sprintf("it is larger than %d MiB", tooLarge.Limit>>20), http.StatusRequestEntityTooLarge)
	case errors.Is(err, fs.ErrNotExist) && r.Method != http.MethodPut:
		http.Error(w, "there is no such blob", http.StatusNotFound)
	default:
		if r.Context().Err() == nil {
			slog.Warn("a request has failed", "method", r.Method, "blob", blob, "error", err)
		}
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

func (s *server) get(w http.ResponseWriter, r *http.Request, blob Blob) error {
	content, size, err := s.shelf.Get(r.Context(), blob)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, _ = io.Copy(w, content) // the length tells the client of a failure
	return nil
}

func (s *server) put(w http.ResponseWriter, r *http.Request, blob Blob, trusted bool) error {
	_, kind, _ := blob.Split()
	if r.ContentLength > limits[kind] {
		return &http.MaxBytesError{Limit: limits[kind]}
	}
	if !trusted {
		if _, busy := s.uploading.LoadOrStore(blob, nil); busy {
			return errors.New("another upload of the blob is under way")
		}
		defer s.uploading.Delete(blob)
	}
	return s.shelf.Put(r.Context(), blob, http.MaxBytesReader(w, r.Body, limits[kind]))
}

func (s *server) copy(w http.ResponseWriter, r *http.Request, to Blob) error {
	from := Blob(r.URL.Query().Get("from"))
	if namespace, _, _ := to.Split(); !from.Valid() || !strings.HasPrefix(string(from), namespace+"/") {
		http.Error(w, "from must name a blob of the same namespace", http.StatusBadRequest)
		return nil
	}
	return s.shelf.Copy(r.Context(), from, to)
}

func (s *server) list(w http.ResponseWriter, r *http.Request) error {
	encoder, begun := json.NewEncoder(w), false
	err := s.shelf.List(r.Context(), func(entry Entry) error {
		begun = true
		return encoder.Encode(entry)
	})
	if err != nil && begun {
		panic(http.ErrAbortHandler) // a clean end would pass for the whole list
	}
	return err
}
