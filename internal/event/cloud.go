package event

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/cloudevents/sdk-go/v2/binding"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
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
	ctx, message := context.Background(), cehttp.NewMessage(header, io.NopCloser(bytes.NewReader(body)))
	switch message.ReadEncoding() {
	case binding.EncodingUnknown:
		if version := header.Get("Ce-Specversion"); version != "" {
			return nil, fmt.Errorf("the event's specversion is %q: send 1.0", version)
		}
		return nil, ErrNoCloudEvent
	case binding.EncodingBatch:
		return nil, errors.New("a batch is not taken: send each event in a request of its own")
	}
	parsed, err := binding.ToEvent(ctx, message)
	if err == nil {
		err = parsed.Validate()
	}
	out := &http.Request{Header: http.Header{}}
	if err == nil {
		err = cehttp.WriteRequest(binding.WithForceBinary(ctx), binding.ToMessage(parsed), out)
	}
	if err != nil {
		return nil, fmt.Errorf("the event is not valid: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	// JSON's own format implies the type, which binary mode must state.
	if message.ReadEncoding() == binding.EncodingStructured && parsed.DataContentType() == "" && len(parsed.Data()) > 0 && !parsed.DataBase64 {
		out.Header.Set("Content-Type", "application/json")
	}
	for _, name := range []string{"Traceparent", "Tracestate"} {
		if value := header.Get(name); value != "" {
			out.Header.Set(name, value)
		}
	}
	size := 0
	for name, values := range out.Header {
		if size += len(name) + len(values[0]); !httpguts.ValidHeaderFieldValue(values[0]) {
			return nil, fmt.Errorf("the event is not valid: %s has a control character", strings.ToLower(name))
		}
	}
	if size > maxAttributes {
		return nil, fmt.Errorf("the event's attributes have more than %d KiB: move some into its data", maxAttributes>>10)
	}
	count, _ := strconv.ParseUint(hops, 10, 16)
	if count >= maxHops {
		return nil, fmt.Errorf("the event has come round %d times: see that no Trigger's filter lets its own replies through", maxHops)
	}
	out.Header.Set(HopsHeader, strconv.FormatUint(count+1, 10))
	return &Event{ID: parsed.ID(), Method: http.MethodPost, Header: out.Header, Body: parsed.Data()}, nil
}

// Matches reports whether a CloudEvent has each of some attributes. An empty value stands for any.
func (e *Event) Matches(attributes map[string]string) bool {
	for name, want := range attributes {
		header := "Ce-" + name
		if name == "datacontenttype" {
			header = "Content-Type"
		}
		if have := e.Header.Values(header); len(have) == 0 || want != "" && have[0] != want && have[0] != Escape(want) {
			return false
		}
	}
	return true
}
