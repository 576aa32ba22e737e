package image

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
)

func call[T any](t *testing.T, h http.Handler, r *http.Request, wantCode int) (answer T) {
	t.Helper()
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	if err := json.Unmarshal(w.Body.Bytes(), &answer); err != nil || w.Code != wantCode || w.Header().Get("Content-Type") != "application/json" {
		t.Fatalf("%s %s answers %d %s, want %d and JSON", r.Method, r.URL, w.Code, w.Body, wantCode)
	}
	return answer
}

func request(method, suffix string, body []byte) *http.Request {
	return httptest.NewRequest(method, Path+suffix, bytes.NewReader(body))
}

func TestHandlerLoadsListsAndPrunes(t *testing.T) {
	s, loads := newStore(t), 0
	h := Handler(s, using(), func() { loads++ })
	if got := call[Listing](t, h, request("GET", "", nil), 200); got.Items == nil || len(got.Items) > 0 {
		t.Errorf("an empty store lists %#v", got.Items)
	}

	loaded := call[Listing](t, h, request("POST", "?name=dev.local/mine:v2&timeout=1m", saved(saying("hi"), "app")), 200)
	wantSays(t, fetch(t, s, "dev.local/mine:v2", Access{}), "hi")
	if got := call[Listing](t, h, request("GET", "?limit=500", nil), 200); loads != 1 || len(got.Items) != 1 || !reflect.DeepEqual(got, loaded) {
		t.Errorf("after %d loads: listed %+v, loaded %+v", loads, got, loaded)
	}

	passGrace(s)
	if got := call[Pruned](t, h, request("DELETE", "", nil), 200); !reflect.DeepEqual(got.Removed, loaded.Items) {
		t.Errorf("pruned %+v", got)
	}
	wantNothingStored(t, s)
}

func TestHandlerRefusesWithAStatus(t *testing.T) {
	archive := saved(saying("hi"), "app")
	huge := request("POST", "", archive)
	huge.ContentLength = MaxSize + 1
	s := newStore(t)
	h := Handler(s, func(context.Context) ([]string, error) { return nil, errors.New("no answer") }, func() { t.Error("told of a load") })
	for _, tt := range []struct {
		request *http.Request
		code    int
		message string
	}{
		{request("DELETE", "/app", nil), 404, "served at"},
		{request("PUT", "", archive), 405, "GET, POST and DELETE"},
		{request("POST", "", []byte("text")), 400, "not an image archive"},
		{request("POST", "?dryRun=All", archive), 400, "dryRun"},
		{request("DELETE", "?name=app", nil), 400, `"name"`},
		{request("DELETE", "?dryRun=%", nil), 400, "query"},
		{huge, 413, "32 GiB"},
		{request("DELETE", "", nil), 500, "no answer"},
	} {
		status := call[struct{ Kind, Message string }](t, h, tt.request, tt.code)
		if status.Kind != "Status" || !strings.Contains(status.Message, tt.message) {
			t.Errorf("%s %s: %+v, want %q", tt.request.Method, tt.request.URL, status, tt.message)
		}
	}
	wantNothingStored(t, s)
}
