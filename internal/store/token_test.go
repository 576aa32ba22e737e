package store

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestATokenAllowsOneMethodOnOneBlob(t *testing.T) {
	disk, err := OpenDisk(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	key := Key("0123456789abcdef")
	server := httptest.NewServer(Handler(disk, key))
	defer server.Close()
	client := Client{server.URL, key}
	const own, other, foreign = "a/artifacts/1", "a/artifacts/2", "b/artifacts/1"
	for _, blob := range []Blob{own, other, foreign} {
		if err := client.Link(blob).Put(t.Context(), strings.NewReader("code")); err != nil {
			t.Fatal(err)
		}
	}
	soon := time.Now().Add(time.Hour)
	read, write, all := key.Token("GET", own, time.Time{}), key.Token("PUT", own, soon), client.Link("").Token
	expired := key.Token("GET", own, time.Now().Add(-time.Minute))
	_, signature, _ := strings.Cut(expired, ".")
	for _, c := range []struct {
		token, method, path string
		want                int
	}{
		{read, "GET", own, 200}, {read, "HEAD", own, 200}, {write, "PUT", own, 200}, {all, "GET", "", 200},
		{read, "PUT", own, 403}, {read, "DELETE", own, 403}, {write, "GET", own, 403}, {write, "POST", own + "?from=" + other, 403},
		{read, "GET", other, 403}, {read, "GET", foreign, 403}, {read, "GET", "", 403}, {"", "GET", own, 403},
		{expired, "GET", own, 403}, {"0." + signature, "GET", own, 403}, {Key("another").Token("GET", own, soon), "GET", own, 403},
		{all, "POST", own + "?from=" + foreign, 400}, {all, "GET", "a/artifacts/../../" + foreign, 400}, {all, "PUT", "a/unknown/1", 400},
	} {
		request, err := http.NewRequestWithContext(t.Context(), c.method, server.URL+prefix+c.path, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Authorization", "Bearer "+c.token)
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if err := response.Body.Close(); err != nil || response.StatusCode != c.want {
			t.Errorf("%s %s with %.16s: got %d (%v), want %d", c.method, c.path, c.token, response.StatusCode, err, c.want)
		}
	}
	if err := (Client{server.URL, Key("another")}).Has(t.Context(), own); err == nil || errors.As(err, new(AwayError)) {
		t.Errorf("a wrong key gave %v, want a failure that is not tried again", err)
	}
}
