package event

import (
	"bytes"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http/httpguts"
)

func wantSendable(t *testing.T, header http.Header) {
	t.Helper()
	for name, values := range header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.Join(values, "")) {
			t.Fatalf("%q: %q cannot be sent", name, values)
		}
	}
}

// An event that is taken can be sent, and once it has been stored another Broker takes it.
func FuzzCloudEvent(f *testing.F) {
	const attributes = `{"specversion":"1.0","id":"1","source":"/s","type":"t"`
	for _, rest := range []string{`}`, `,"data":{"a":1},"n":1}`, `,"data_base64":"AA==","time":"2020-01-01t00:00:00z"}`, `,"datacontenttype":"text/plain","data":"x"}`} {
		f.Add("application/cloudevents+json", "", []byte(attributes+rest))
	}
	f.Add("text/plain", "1", []byte("binary"))
	f.Fuzz(func(t *testing.T, contentType, id string, body []byte) {
		e, err := FromCloudEvent(http.Header{"Content-Type": {contentType}, "Ce-Specversion": {"1.0"}, "Ce-Id": {id}, "Ce-Source": {"/s"}, "Ce-Type": {"t"}}, body, "")
		if err != nil {
			return
		}
		wantSendable(t, e.Header)
		stored, err := Decode(e.Encode())
		if err != nil || !bytes.Equal(stored.Body, e.Body) {
			t.Fatalf("%q is stored as %+v, with error %v", e.Body, stored, err)
		}
		if err := checkAttributes(stored.Header); err != nil {
			t.Errorf("once it is stored, %v", err)
		}
	})
}

// Whatever can be read from the storage is stored again without loss.
func FuzzStoredEvent(f *testing.F) {
	f.Add((&Event{ID: "1", Method: "PUT", Path: "/a?b", Header: http.Header{"A": {"1", "\xff"}}, Body: []byte("\r\n\r\nx")}).Encode())
	f.Fuzz(func(t *testing.T, stored []byte) {
		e, err := Decode(stored)
		if err != nil {
			return
		}
		again, err := Decode(e.Encode())
		if err != nil || !bytes.Equal(again.Body, e.Body) || again.ID != strings.Trim(e.ID, " \t") {
			t.Fatalf("%+v comes back as %+v, with error %v", e, again, err)
		}
		if last, err := Decode(again.Encode()); err != nil || !reflect.DeepEqual(last, again) {
			t.Errorf("%+v comes back as %+v, with error %v", again, last, err)
		}
	})
}

// A record with any bytes gives a valid CloudEvent, whose key can be decoded.
func FuzzRecord(f *testing.F) {
	f.Add("key \"%\r\n\xff", []byte(`{"a":1}`))
	f.Fuzz(func(t *testing.T, key string, data []byte) {
		e := (&Record{Namespace: "n", ID: "1", Type: "t", Source: "/s", Time: time.Unix(1, 0), Data: data, Extensions: map[string]string{"key": key}}).Event()
		wantSendable(t, e.Header)
		if got, err := url.PathUnescape(e.Header.Get("Ce-Key")); err != nil || got != key[:min(len(key), maxAttribute)] {
			t.Errorf("the key is %q, with error %v", got, err)
		}
	})
}
