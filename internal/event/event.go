// Package event is what triggers deliver: an HTTP request that can be stored, and made from a
// source's record or from a CloudEvent.
package event

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/textproto"
)

// MaxSize is the most bytes of a body that Rouse takes over HTTP to store: an event, a call or its result.
const MaxSize = 1 << 20

// An Event is a call that has yet to be made.
type Event struct {
	ID     string
	Method string
	Header http.Header
	Body   []byte

	// These are set for an asynchronous call: the Host and the path with its query as the client sent
	// them, and the cluster-local host that they led to.
	Host, Path, Route string
}

// Encode returns the stored form: two MIME headers and the body. Unlike JSON, that keeps every byte.
func (e *Event) Encode() []byte {
	stored := bytes.NewBuffer(make([]byte, 0, len(e.Body)+1024))
	own := http.Header{"Id": {e.ID}, "Method": {e.Method}, "Host": {e.Host}, "Path": {e.Path}, "Route": {e.Route}}
	for _, header := range []http.Header{own, e.Header} {
		_ = header.Write(stored)
		stored.WriteString("\r\n")
	}
	stored.Write(e.Body)
	return stored.Bytes()
}

// Decode undoes Encode.
func Decode(stored []byte) (*Event, error) {
	reader := textproto.NewReader(bufio.NewReader(bytes.NewReader(stored)))
	var headers [2]textproto.MIMEHeader
	for i := range headers {
		var err error
		if headers[i], err = reader.ReadMIMEHeader(); err != nil {
			return nil, fmt.Errorf("a stored event is unreadable: %w", err)
		}
	}
	body, err := io.ReadAll(reader.R)
	own := headers[0]
	return &Event{
		ID: own.Get("Id"), Method: own.Get("Method"), Host: own.Get("Host"), Path: own.Get("Path"), Route: own.Get("Route"),
		Header: http.Header(headers[1]), Body: body,
	}, err
}
