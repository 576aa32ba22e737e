// Package intake answers the requests that a gateway stores: events for a Broker, and asynchronous calls.
// Each is on disk before it is acknowledged.
package intake

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"time"

	"golang.org/x/time/rate"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/event"
	"rouse.dev/rouse/internal/gateway"
)

// bodyTime is how long a client may take to send a body, and to take an answer.
const bodyTime = time.Minute

// An Intake is a gateway.Intake.
type Intake struct {
	store      *backlog.Store
	complaints rate.Sometimes
}

// New returns one that keeps requests in store.
func New(store *backlog.Store) *Intake {
	return &Intake{store: store, complaints: rate.Sometimes{Interval: time.Minute}}
}

// Publish takes one CloudEvent, in either mode.
func (in *Intake) Publish(w http.ResponseWriter, r *http.Request, queue string) {
	if r.Method != http.MethodPost {
		if w.Header().Set("Allow", "POST, OPTIONS"); r.Method != http.MethodOptions {
			http.Error(w, "a Broker takes events by POST", http.StatusMethodNotAllowed)
		}
		return
	}
	body, ok := readBody(w, r)
	if !ok {
		return
	}
	e, err := event.FromCloudEvent(r.Header, body, r.Header.Get(event.HopsHeader))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else if err := in.store.Broker(queue).Put(r.Context(), e); err != nil {
		in.refuse(w, r, err)
	} else {
		w.WriteHeader(http.StatusAccepted)
	}
}

// Defer stores an asynchronous call. Its ID has 128 random bits, and is all that protects its result.
func (in *Intake) Defer(w http.ResponseWriter, r *http.Request, to gateway.Async, path, location string) {
	body, ok := readBody(w, r)
	if !ok {
		return
	}
	e := &event.Event{ID: rand.Text(), Method: r.Method, Header: r.Header, Body: body, Host: r.Host, Path: path, Route: to.Route}
	e.Header.Del("Accept-Encoding") // the result is shown as text
	if e.Header.Get("Event-Id") == "" {
		e.Header.Set("Event-Id", e.ID)
	}
	if err := in.store.Queue(to.Queue).Put(r.Context(), e.ID, e); err != nil {
		in.refuse(w, r, err)
		return
	}
	w.Header().Set("Location", location+e.ID)
	w.Header().Set("Preference-Applied", "respond-async")
	answer(w, http.StatusAccepted, Call{ID: e.ID, State: Queued}.Encode())
}

var callID = regexp.MustCompile(`^[A-Z2-7]{26,64}$`)

// Report answers with a Call.
func (in *Intake) Report(w http.ResponseWriter, r *http.Request, queue, id string) {
	const unknown = "there is no such call; a result is kept for 24 hours"
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "a call's state can only be read", http.StatusMethodNotAllowed)
		return
	}
	if !callID.MatchString(id) {
		http.Error(w, unknown, http.StatusNotFound)
		return
	}
	// In this order, since a call has its result before it leaves the queue.
	waits, err := in.store.Queue(queue).Has(r.Context(), id)
	var stored []byte
	if err == nil {
		stored, err = in.store.Results(queue).Get(r.Context(), id)
	}
	switch {
	case err == nil:
		answer(w, http.StatusOK, stored)
	case !errors.Is(err, backlog.ErrNotFound):
		in.refuse(w, r, err)
	case waits:
		answer(w, http.StatusOK, Call{ID: id, State: Queued}.Encode())
	default:
		http.Error(w, unknown, http.StatusNotFound)
	}
}

func answer(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(bodyTime))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

var tooLarge = fmt.Sprintf("the body has more than %d MiB: send a reference to the data in its place", event.MaxSize>>20)

func readBody(w http.ResponseWriter, r *http.Request) (body []byte, ok bool) {
	var err error
	if r.ContentLength <= event.MaxSize {
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Now().Add(bodyTime))
		if body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, event.MaxSize)); err == nil {
			_ = control.SetReadDeadline(time.Time{})
			return body, true
		}
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over || err == nil {
		http.Error(w, tooLarge, http.StatusRequestEntityTooLarge)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		http.Error(w, "the request's body came too slowly", http.StatusRequestTimeout)
	} else {
		http.Error(w, "the request's body is cut short or malformed", http.StatusBadRequest)
	}
	return nil, false
}

func (in *Intake) refuse(w http.ResponseWriter, r *http.Request, err error) {
	if errors.Is(err, backlog.ErrTooLarge) {
		http.Error(w, "the request is larger than the event storage takes", http.StatusRequestEntityTooLarge)
		return
	}
	if w.Header().Set("Retry-After", "1"); errors.Is(err, backlog.ErrFull) {
		http.Error(w, fmt.Sprintf("the backlog is full, at %d events or %d MiB: send it again later", backlog.MaxEvents, backlog.MaxBytes>>20), http.StatusTooManyRequests)
		return
	}
	if r.Context().Err() == nil {
		in.complaints.Do(func() { slog.Warn("refusing requests that would be stored", "error", err) })
	}
	http.Error(w, "the event storage is away: send it again later", http.StatusServiceUnavailable)
}
