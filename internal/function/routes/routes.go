// Package routes serves what the command line needs of functions beyond their objects. The API
// package lists the routes. Authentication is left to the caller.
package routes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	api "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/apistatus"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/pool"
)

const (
	// Runtimes is the path of the runtime table.
	Runtimes = "/apis/rouse.dev/v1/runtimes"

	namespace = "/apis/rouse.dev/v1/namespaces/{namespace}"
	source    = namespace + "/sources/{checksum}"
	function  = namespace + "/functions/{name}"
)

// A Store keeps sources and build output, as build.Store does. A build.PlaceError says that it is away.
type Store interface {
	HasSource(namespace, checksum string) bool
	PutSource(namespace, want string, content io.Reader) (checksum string, err error)
	Follow(ctx context.Context, namespace, function string, w io.Writer, flush func()) error
}

// Pools count the calls of functions, as pool.Set does.
type Pools interface {
	Calls(namespace, function string) map[string]pool.Calls
}

// Routes are those of one server.
type Routes struct {
	Runtimes func() language.Table
	Store    Store
	Pools    Pools
	// Gateway returns what serves the callers of a namespace. Its requests have the function's
	// cluster-local name as their Host, and the function's own path.
	Gateway func(namespace string) http.Handler
}

// Register adds the routes to mux.
func (s Routes) Register(mux *http.ServeMux) {
	mux.HandleFunc("GET "+Runtimes, s.runtimes)
	mux.HandleFunc("HEAD "+source, s.hasSource)
	mux.HandleFunc("PUT "+source, s.putSource)
	mux.HandleFunc("GET "+namespace+"/builds/{name}/log", s.output)
	mux.HandleFunc("GET "+function+"/calls", s.calls)
	mux.HandleFunc(function+"/proxy/", s.proxy)
	mux.HandleFunc(function+"/proxy", s.proxy)
}

func answer(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}

func (s Routes) runtimes(w http.ResponseWriter, _ *http.Request) {
	table, rows := s.Runtimes(), []api.Runtime{}
	for _, name := range table.Names() {
		r := table[name]
		rows = append(rows, api.Runtime{Name: name, Plain: r.Version == "", Retired: r.Retired, Suffix: r.Suffix, DependencyFile: r.DependencyFile, Image: r.Image})
	}
	answer(w, rows)
}

func (s Routes) hasSource(w http.ResponseWriter, r *http.Request) {
	if !s.Store.HasSource(r.PathValue("namespace"), r.PathValue("checksum")) {
		w.WriteHeader(http.StatusNotFound)
	}
}

func (s Routes) putSource(w http.ResponseWriter, r *http.Request) {
	err := build.ErrTooLarge
	if r.ContentLength <= api.MaxSource {
		_, err = s.Store.PutSource(r.PathValue("namespace"), r.PathValue("checksum"), r.Body)
	}
	switch _, onDisk := errors.AsType[*fs.PathError](err); {
	case err == nil:
		w.WriteHeader(http.StatusCreated)
	case errors.Is(err, build.ErrTooLarge):
		apistatus.Write(w, http.StatusRequestEntityTooLarge, err.Error())
	case errors.As(err, new(build.PlaceError)):
		apistatus.Write(w, http.StatusServiceUnavailable, "cannot store the source: "+err.Error())
	case onDisk:
		apistatus.Write(w, http.StatusInternalServerError, "cannot store the source: "+err.Error())
	default:
		apistatus.Write(w, http.StatusBadRequest, err.Error())
	}
}

func (s Routes) output(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	err := s.Store.Follow(r.Context(), r.PathValue("namespace"), r.PathValue("name"), w, func() { _ = http.NewResponseController(w).Flush() })
	switch {
	case errors.Is(err, fs.ErrNotExist):
		apistatus.Write(w, http.StatusNotFound, fmt.Sprintf("no build has run for a function %q in namespace %q", r.PathValue("name"), r.PathValue("namespace")))
	case errors.As(err, new(build.PlaceError)):
		apistatus.Write(w, http.StatusServiceUnavailable, "cannot read the build's output: "+err.Error())
	case err != nil:
		panic(http.ErrAbortHandler) // a clean end would pass for the end of the build
	}
}

func (s Routes) calls(w http.ResponseWriter, r *http.Request) {
	sums, rows := s.Pools.Calls(r.PathValue("namespace"), r.PathValue("name")), []api.Calls{}
	for _, method := range slices.Sorted(maps.Keys(sums)) {
		rows = append(rows, api.Calls{Method: method, Total: sums[method].Total, Failures: sums[method].Failures, Seconds: sums[method].Time.Seconds()})
	}
	answer(w, rows)
}

// proxy calls a function as an instance of its namespace would, so a private one answers too. It has no
// service account and no token.
func (s Routes) proxy(w http.ResponseWriter, r *http.Request) {
	if strings.ContainsAny(r.PathValue("name")+r.PathValue("namespace"), ".:") { // or the host would be another namespace's
		apistatus.Write(w, http.StatusNotFound, fmt.Sprintf("there is no function %q: a name has no dot or colon", r.PathValue("name")))
		return
	}
	// The escaped path has the pattern's slashes and no others.
	depth := strings.Count(function+"/proxy/", "/")
	rest := strings.SplitN(r.URL.EscapedPath(), "/", depth+1)[depth:]
	out := r.Clone(r.Context())
	out.Host, out.TLS = gateway.InternalHost(r.PathValue("name"), r.PathValue("namespace")), nil
	out.RequestURI = "/" + strings.Join(rest, "")
	if r.URL.RawQuery != "" {
		out.RequestURI += "?" + r.URL.RawQuery
	}
	var err error
	if out.URL, err = url.ParseRequestURI(out.RequestURI); err != nil {
		apistatus.Write(w, http.StatusBadRequest, err.Error())
		return
	}
	out.Header.Del("Authorization") // it is for the API
	clear(w.Header())
	s.Gateway(r.PathValue("namespace")).ServeHTTP(w, out)
}
