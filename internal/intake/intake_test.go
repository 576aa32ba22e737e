package intake_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/intake"
)

func check[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAFullBacklogGets429AndStorageThatIsAway503(t *testing.T) {
	storage := &embedded.Server{Dir: t.TempDir()}
	defer storage.Close()
	store := backlog.New(storage.Dial)
	defer store.Close()
	if err := store.Queue("q").Open(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := store.Broker("b").Open(t.Context(), "reader"); err != nil {
		t.Fatal(err)
	}
	conn := check(storage.Dial())
	defer conn.Close()
	js := check(jetstream.New(conn))
	for _, name := range []string{"rouse-queue-q", "rouse-broker-b"} {
		config := check(js.Stream(t.Context(), name)).CachedInfo().Config
		config.MaxMsgs = 1
		if name == "rouse-broker-b" {
			config.MaxMsgs = 2
		}
		check(js.UpdateStream(t.Context(), config))
	}
	in, mux := intake.New(store), http.NewServeMux()
	mux.HandleFunc("/event", func(w http.ResponseWriter, r *http.Request) { in.Publish(w, r, "b") })
	mux.HandleFunc("/call", func(w http.ResponseWriter, r *http.Request) { in.Defer(w, r, gateway.Async{Queue: "q"}, "/", "/") })
	server := httptest.NewServer(mux)
	defer server.Close()
	expect := func(want string) {
		t.Helper()
		for _, path := range []string{"/event", "/call"} {
			response := check(http.Post(server.URL+path, "application/cloudevents+json", strings.NewReader(`{"specversion":"1.0","id":"1","source":"/s","type":"t"}`)))
			got := fmt.Sprintf("%d %s %s", response.StatusCode, response.Header.Get("Retry-After"), check(io.ReadAll(response.Body)))
			if _ = response.Body.Close(); !strings.HasPrefix(got, want) {
				t.Errorf("%s: got %q, want %q", path, got, want)
			}
		}
	}
	expect("202")
	expect("") // a Broker's limit is not exact
	expect("429 1 the backlog is full, at 100000 events or 256 MiB")
	store.Close()
	expect("503 1 the event storage is away")
}
