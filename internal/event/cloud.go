package event

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	// HopsHeader counts how often an event, or those that it is a reply to, has entered a Broker.
	HopsHeader = "Rouse-Hops"
	maxHops    = 255
	// maxAttributes bounds an event's attributes together, in bytes. Node.js takes 16 KiB of headers.
	maxAttributes = 12 << 10
)

// ErrNoCloudEvent says that a message does not claim to be one.
var ErrNoCloudEvent = errors.New("this is no CloudEvent: send the ce-specversion, ce-id, ce-source and ce-type headers, or application/cloudevents+json")

// FromCloudEvent checks a message of either mode, and returns it in binary mode. hops is the HopsHeader
// of the message, or of the event that it replies to.
func FromCloudEvent(header http.Header, body []byte, hops string) (*Event, error) {
	e := &Event{Method: http.MethodPost, Header: http.Header{}, Body: body}
	var err error
	switch format := mediaType(header.Get("Content-Type")); {
	case format == "application/cloudevents+json":
		err = e.readStructured()
	case strings.HasPrefix(format, "application/cloudevents-batch"):
		return nil, errors.New("a batch is not taken: send each event in a request of its own")
	case strings.HasPrefix(format, "application/cloudevents"):
		return nil, fmt.Errorf("the format %.60q is not taken: send application/cloudevents+json, or use binary mode", format)
	case header.Get("Ce-Specversion") == "":
		return nil, ErrNoCloudEvent
	default:
		for name, values := range header {
			if len(values) > 0 && (strings.HasPrefix(name, "Ce-") || name == "Content-Type") {
				e.Header.Set(name, values[0])
			}
		}
	}
	for _, name := range []string{"Traceparent", "Tracestate"} {
		if value := header.Get(name); value != "" {
			e.Header.Set(name, value)
		}
	}
	if err == nil {
		err = checkAttributes(e.Header)
	}
	if err != nil {
		return nil, fmt.Errorf("the event is not valid: %w", err)
	}
	count, _ := strconv.ParseUint(hops, 10, 16)
	if count >= maxHops {
		return nil, fmt.Errorf("the event has come round %d times: see that no Trigger's filter lets its own replies through", maxHops)
	}
	e.Header.Set(HopsHeader, strconv.FormatUint(count+1, 10))
	e.ID = e.Header.Get("Ce-Id")
	return e, nil
}

// headerOf names the header that carries an attribute in binary mode.
func headerOf(attribute string) string {
	if attribute == "datacontenttype" {
		return "Content-Type"
	}
	return "Ce-" + attribute
}

func mediaType(contentType string) string {
	name, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(name))
}

var (
	attributeName = regexp.MustCompile(`^[A-Za-z0-9]+$`)
	errTooLong    = fmt.Errorf("its attributes have more than %d KiB: move some into its data", maxAttributes>>10)
)

func checkAttributes(header http.Header) error {
	if version := header.Get("Ce-Specversion"); version != "1.0" && version != "0.3" {
		return fmt.Errorf("its specversion is %.20q: send 1.0", version)
	}
	size := 0
	for key, values := range header {
		name, isAttribute := strings.CutPrefix(strings.ToLower(key), "ce-")
		if isAttribute && !attributeName.MatchString(name) {
			return fmt.Errorf("it has the attribute %.40q, but a name has letters and digits only", name)
		}
		if size += len(key) + len(values[0]); size > maxAttributes {
			return errTooLong
		}
		if !httpguts.ValidHeaderFieldValue(values[0]) {
			return fmt.Errorf("%s has a control character", name)
		}
	}
	for _, name := range []string{"id", "source", "type"} {
		if strings.TrimSpace(header.Get("Ce-"+name)) == "" {
			return fmt.Errorf("its %s is missing", name)
		}
	}
	if text := header.Get("Ce-Time"); text != "" {
		if _, err := time.Parse(time.RFC3339, strings.ToUpper(text)); err != nil {
			return fmt.Errorf("its time is %.40q, but must be one such as 2006-01-02T15:04:05Z", text)
		}
	}
	return nil
}

// Matches reports whether a CloudEvent has each of some attributes. An empty value stands for any.
func (e *Event) Matches(attributes map[string]string) bool {
	for name, want := range attributes {
		if have := e.Header.Values(headerOf(name)); len(have) == 0 || want != "" && have[0] != want && have[0] != Escape(want) {
			return false
		}
	}
	return true
}
