package event

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// A Record is what a source has read. Its texts may hold any bytes.
type Record struct {
	// Namespace is Kubeless's name for the kind of source, such as kafkatriggers.kubeless.io.
	Namespace string
	// These are the CloudEvents attributes. ID must be the same each time that the record is read.
	ID, Type, Source, Subject string
	Time                      time.Time
	// ContentType is guessed as Kubeless does, if it is empty.
	ContentType string
	Data        []byte
	// Extensions, such as topic, key, partition and offset, become event-NAME and ce-NAME unless they are
	// empty. Names have lower-case letters and digits only.
	Extensions map[string]string
}

// maxAttribute keeps a record's long key from making headers that no server takes.
const maxAttribute = 2 << 10

// Event returns a POST with both Kubeless's headers and those of a binary CloudEvent.
func (r *Record) Event() *Event {
	header := make(http.Header, 12+2*len(r.Extensions))
	set := func(name, value string) {
		if value != "" {
			header.Set(name, Escape(value[:min(len(value), maxAttribute)]))
		}
	}
	for name, value := range r.Extensions {
		set("Event-"+name, value)
		set("Ce-"+name, value)
	}
	set("Ce-Specversion", "1.0")
	set("Ce-Id", r.ID)
	set("Ce-Type", r.Type)
	set("Ce-Source", r.Source)
	set("Ce-Subject", r.Subject)
	if !r.Time.IsZero() {
		set("Ce-Time", r.Time.UTC().Format(time.RFC3339Nano))
	}
	contentType := r.ContentType
	if contentType == "" {
		contentType = guess(r.Data)
	}
	header.Set("Content-Type", contentType)
	e := &Event{ID: header.Get("Ce-Id"), Method: http.MethodPost, Header: header, Body: r.Data}
	e.AsKubeless(r.Namespace)
	return e
}

// AsKubeless adds the headers from which a function's runtime fills in its event.
func (e *Event) AsKubeless(namespace string) {
	e.Header.Set("Event-Id", e.ID)
	e.Header.Set("Event-Namespace", namespace)
	e.Header.Set("Event-Time", time.Now().UTC().String())
	if contentType := e.Header.Get("Content-Type"); contentType != "" {
		e.Header.Set("Event-Type", contentType)
	}
}

func guess(data []byte) string {
	if text := bytes.TrimSpace(data); (bytes.HasPrefix(text, []byte("{")) || string(text) == "null") && json.Valid(text) {
		return "application/json"
	}
	return "application/x-www-form-urlencoded"
}

// Escape percent-encodes what the HTTP binding of CloudEvents asks to: no function of net/url has that set.
func Escape(value string) string {
	var out strings.Builder
	for i := range len(value) {
		if c := value[i]; c <= ' ' || c > '~' || c == '"' || c == '%' {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}
