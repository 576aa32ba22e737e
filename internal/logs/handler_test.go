package logs

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

func request(t *testing.T, s *Store, method, serviceAndQuery string) *http.Response {
	t.Helper()
	server := httptest.NewServer(Handler(s))
	t.Cleanup(server.Close)
	service, query, _ := strings.Cut(serviceAndQuery, "?")
	req, err := http.NewRequestWithContext(t.Context(), method, server.URL+"/apis/rouse.dev/v1/namespaces/default/services/"+service+"/log?"+query, nil)
	if err != nil {
		t.Fatal(err)
	}
	resp, err := server.Client().Do(req)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = resp.Body.Close() })
	return resp
}

func TestHandlerPassesItsParametersOn(t *testing.T) {
	s := openStore(t, t.TempDir(), small)
	write(s, "hello", "a", "b", "c")
	for params, want := range map[string]string{
		"": "abc", "tail=2": "bc", "tail=0": "", "since=1h": "abc", "since=0s": "", "follow=false": "abc",
		"revision=r1&instance=i1&container=app": "abc", "revision=r2": "", "instance=i2": "", "container=side": "",
		"search=B": "b", "search=a&tail=1": "a", "search=.": "",
	} {
		resp := request(t, s, http.MethodGet, "hello?"+params)
		got := ""
		for decoder := json.NewDecoder(resp.Body); decoder.More(); {
			var l Line
			if err := decoder.Decode(&l); err != nil {
				t.Fatal(err)
			}
			got += l.Text
		}
		if resp.StatusCode != http.StatusOK || got != want {
			t.Errorf("%q: got %d %q, want 200 %q", params, resp.StatusCode, got, want)
		}
	}
}

func TestHandlerRefusesWithAStatus(t *testing.T) {
	s := openStore(t, t.TempDir(), small)
	for _, c := range []struct {
		method, target string
		code           int
		message        string
	}{
		{"GET", "hello", 404, `no logs are stored for "hello" in namespace "default"`},
		{"GET", "hello/more", 404, "logs are served at"},
		{"DELETE", "hello", 405, "GET"},
		{"GET", "%2e%2e", 400, "not a valid name"},
		{"GET", "hello?tail=-1", 400, "0 or more"},
		{"GET", "hello?since=yesterday", 400, "such as 10m"},
		{"GET", "hello?search=" + strings.Repeat("x", maxSearch), 404, "no logs"},
		{"GET", "hello?search=" + strings.Repeat("x", maxSearch+1), 400, "at most 256"},
		{"GET", "hello?follow=maybe", 400, "true or false"},
	} {
		resp := request(t, s, c.method, c.target)
		var status struct{ Kind, Message string }
		err := json.NewDecoder(resp.Body).Decode(&status)
		if err != nil || resp.StatusCode != c.code || status.Kind != "Status" || !strings.Contains(status.Message, c.message) {
			t.Errorf("%s %s: got %d %+v (%v), want %d with %q", c.method, c.target, resp.StatusCode, status, err, c.code, c.message)
		}
	}
}

func TestHandlerStreamsEachLineAsItIsWritten(t *testing.T) {
	s := openStore(t, t.TempDir(), small)
	decoder := json.NewDecoder(request(t, s, http.MethodGet, "hello?follow=true").Body)
	var l Line
	for _, want := range numbered(0, 20) {
		write(s, "hello", want)
		if err := decoder.Decode(&l); err != nil || l.Text != want {
			t.Fatalf("got %q (%v), want %q", l.Text, err, want)
		}
	}
	s.Close()
	if err := decoder.Decode(&l); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want a clean end", err)
	}
}

func TestHandlerBreaksOffALogThatItCannotFinish(t *testing.T) {
	s := openStore(t, t.TempDir(), rotating)
	write(s, "hello", numbered(0, 100)...)
	files, _ := onDisk(t, s.dir)
	last := files[len(files)-1]
	if err := errors.Join(os.Remove(last), os.Mkdir(last, 0o700)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(request(t, s, http.MethodGet, "hello").Body); err == nil {
		t.Error("a part of the log passed for the whole")
	}
}
