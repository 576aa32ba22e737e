package intake_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/intake"
)

func TestAStoredBodyMayHaveItsSize(t *testing.T) {
	storage := &embedded.Server{Dir: t.TempDir()}
	defer storage.Close()
	store := backlog.New(storage.Dial)
	defer store.Close()
	check(0, store.Queue("q").Open(t.Context()))
	check(0, store.Broker("b").Open(t.Context(), "reader"))
	in, mux := intake.New(store), http.NewServeMux()
	mux.HandleFunc("/event", func(w http.ResponseWriter, r *http.Request) { in.Publish(w, r, "b") })
	mux.HandleFunc("/call", func(w http.ResponseWriter, r *http.Request) { in.Defer(w, r, gateway.Async{Queue: "q"}, "/", "/") })
	server := httptest.NewServer(mux)
	defer server.Close()
	for size, want := range map[int]int{1 << 20: http.StatusAccepted, 1<<20 + 1: http.StatusRequestEntityTooLarge} {
		for _, path := range []string{"/event", "/call"} {
			for _, length := range []int{size, -1} {
				request := check(http.NewRequest(http.MethodPost, server.URL+path, io.NopCloser(bytes.NewReader(make([]byte, size)))))
				request.ContentLength = int64(length)
				request.Header = http.Header{"Ce-Specversion": {"1.0"}, "Ce-Id": {"1"}, "Ce-Source": {"/"}, "Ce-Type": {"t"}}
				response := check(server.Client().Do(request))
				if _ = response.Body.Close(); response.StatusCode != want {
					t.Errorf("%d bytes with the length %d to %s: got %s", size, length, path, response.Status)
				}
			}
		}
	}
}
