package delivery

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"rouse.dev/rouse/internal/access"
	"rouse.dev/rouse/internal/event"
	"rouse.dev/rouse/internal/gateway"
)

const (
	attemptHeader = "Event-Attempt"
	// outsideTimeout is for a target that the gateway does not time.
	outsideTimeout = 10 * time.Minute
	// excerpt is how much of a failure's body is quoted.
	excerpt = 200
)

var errUnseen = errors.New("waiting for the target")

// Unseen marks an error of Options.Gateway after which no program can have seen the call.
func Unseen(err error) error { return fmt.Errorf("%w: %w", errUnseen, err) }

// call keeps the answer's body only if it is wanted.
func (e *Engine) call(ctx context.Context, owner Owner, target Target, timeout time.Duration, ev *event.Event, attempt int, wanted bool) (outcome Outcome) {
	outcome.Attempts = attempt
	request, err := http.NewRequestWithContext(ctx, ev.Method, target.URL, bytes.NewReader(ev.Body))
	if err == nil && ev.Path != "" {
		request.URL, err = url.ParseRequestURI("http://" + ev.Route + ev.Path)
		request.Host = ev.Host
	}
	if err != nil {
		return Outcome{Attempts: attempt, Err: err}
	}
	request.Header = ev.Header.Clone()
	request.Header[attemptHeader] = []string{strconv.Itoa(attempt)}
	host, via := request.URL.Hostname(), e.options.Gateway
	local := target.Local || ev.Route != "" || request.URL.Scheme == "http" && e.options.Serves(host)
	if local {
		gateway.AddressDelivery(request.Header, host, timeout)
		gateway.SignDelivery(request.Header, access.Caller{Namespace: owner.Namespace, Name: owner.String()}, ev.Route != "")
	} else {
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(timeout, outsideTimeout))
		defer cancel()
		request, via = request.WithContext(ctx), e.outside.transport(target.CACerts)
	}
	response, err := via.RoundTrip(request)
	if err != nil {
		outcome.Err = fmt.Errorf("calling %s: %w", host, err)
		return outcome
	}
	defer func() { _ = response.Body.Close() }()
	keep := int64(excerpt)
	if wanted {
		keep = event.MaxSize
	}
	outcome.Status, outcome.Header = response.StatusCode, response.Header
	if outcome.Body, err = io.ReadAll(io.LimitReader(response.Body, keep)); err == nil {
		var rest int64
		rest, err = io.Copy(io.Discard, response.Body) // to hang up could cancel the work
		outcome.Cut = rest > 0
	}
	quoted := outcome.Body[:min(len(outcome.Body), excerpt)]
	switch {
	case local && gateway.Unseen(response.Header):
		outcome.Err = fmt.Errorf("%w %s: %s", errUnseen, host, quoted)
	case err != nil:
		outcome.Status, outcome.Err = 0, fmt.Errorf("the answer of %s broke off: %w", host, err)
	case outcome.Status/100 != 2:
		outcome.Err = fmt.Errorf("%s answered %d %s", host, outcome.Status, quoted)
	}
	return outcome
}
