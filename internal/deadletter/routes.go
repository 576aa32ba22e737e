// Package deadletter serves the routes by which users see, replay and purge dead letters. The API package
// lists them. Authentication is left to the caller.
package deadletter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	api "rouse.dev/rouse/api/eventing/v1"
	"rouse.dev/rouse/internal/apistatus"
	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/delivery"
)

const (
	path     = "/apis/rouse.dev/v1/namespaces/{namespace}/deadletters"
	pageSize = 200
)

// Routes are those of one server.
type Routes struct {
	Store *backlog.Store
	// Locate returns a namespace's UID, or "" if it can have no letters. A look then does not start the storage.
	Locate func(ctx context.Context, namespace string) (uid string, err error)
	Engine *delivery.Engine
}

// Register adds the routes to mux.
func (s Routes) Register(mux *http.ServeMux) {
	mux.Handle("GET "+path, s.route(s.list))
	mux.Handle("DELETE "+path, s.route(s.purge))
	mux.Handle("GET "+path+"/{id}", s.route(s.show))
	mux.Handle("DELETE "+path+"/{id}", s.route(func(r request) (any, error) { return done, r.letters.Delete(r.Context(), r.id) }))
	mux.Handle("POST "+path+"/{id}/proxy", s.route(s.replay))
}

type request struct {
	*http.Request
	letters backlog.DeadLetters
	// none says that letters must not be used.
	none bool
	// id is the letter's, or the one after which a list begins.
	id      uint64
	trigger string
}

var (
	done          = map[string]string{"apiVersion": "v1", "kind": "Status", "status": "Success"}
	namespaceName = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)
	triggerName   = regexp.MustCompile(`^([a-zA-Z]{1,63}/[a-z0-9.-]{1,253})?$`)
)

type replayError struct{ error }

func (s Routes) route(serve func(request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		namespace, trigger, one := r.PathValue("namespace"), r.URL.Query().Get("trigger"), r.PathValue("id") != ""
		id, err := strconv.ParseUint(cmp.Or(r.PathValue("id"), r.URL.Query().Get("after"), "0"), 10, 63)
		if err != nil || one && id == 0 || !namespaceName.MatchString(namespace) || !triggerName.MatchString(trigger) {
			apistatus.Write(w, http.StatusBadRequest, "a dead letter's ID is a number from 1, and a trigger is named KIND/NAME, as `rouse deadletters list` shows them")
			return
		}
		var answer any
		uid, err := s.Locate(r.Context(), namespace)
		if err == nil && uid == "" && one {
			err = backlog.ErrNotFound
		} else if err == nil {
			answer, err = serve(request{r, s.Store.DeadLetters(uid), uid == "", id, trigger})
		}
		switch {
		case errors.As(err, new(replayError)):
			apistatus.Write(w, http.StatusBadGateway, err.Error())
		case errors.Is(err, backlog.ErrNotFound):
			apistatus.Write(w, http.StatusNotFound, fmt.Sprintf("namespace %q has no dead letter %d: see `rouse deadletters list`", namespace, id))
		case err != nil:
			apistatus.Write(w, http.StatusServiceUnavailable, err.Error())
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer)
		}
	}
}

func summary(l *backlog.Letter) api.DeadLetter {
	return api.DeadLetter{
		ID: l.ID, Trigger: l.Trigger, Target: l.Target, EventID: l.Event.ID, Time: l.Time, Attempts: l.Attempts, Error: l.Error,
		Size: l.Size, BodyOmitted: l.BodyOmitted,
	}
}

func (s Routes) list(r request) (any, error) {
	page := api.DeadLetterPage{Items: []api.DeadLetter{}}
	if r.none {
		return page, nil
	}
	letters, err := r.letters.List(r.Context(), r.trigger, r.id, pageSize+1)
	for _, letter := range letters[:min(len(letters), pageSize)] {
		page.Items = append(page.Items, summary(letter))
	}
	page.More = len(letters) > pageSize
	return page, err
}

func (s Routes) purge(r request) (any, error) {
	if r.none {
		return done, nil
	}
	return done, r.letters.Purge(r.Context(), r.trigger)
}

func (s Routes) show(r request) (any, error) {
	letter, err := r.letters.Get(r.Context(), r.id)
	if err != nil {
		return nil, err
	}
	whole, e := summary(letter), letter.Event
	for _, name := range []string{"Authorization", "Cookie"} { // an asynchronous call has its client's
		if e.Header[name] != nil {
			e.Header[name] = []string{"(hidden)"}
		}
	}
	whole.Method, whole.Path, whole.Headers, whole.Body = e.Method, e.Path, e.Header, e.Body
	return whole, nil
}

func (s Routes) replay(r request) (any, error) {
	letter, err := r.letters.Get(r.Context(), r.id)
	if err != nil {
		return nil, err
	}
	kind, name, _ := strings.Cut(letter.Trigger, "/")
	if err := s.Engine.Replay(r.Context(), delivery.Owner{Kind: kind, Namespace: r.PathValue("namespace"), Name: name}, letter); err != nil {
		return nil, replayError{err}
	}
	if err := r.letters.Delete(context.WithoutCancel(r.Context()), r.id); err != nil && !errors.Is(err, backlog.ErrNotFound) {
		return nil, fmt.Errorf("it was delivered, but stays until you purge it: %w", err)
	}
	return done, nil
}
