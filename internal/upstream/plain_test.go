package upstream

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
)

const nodeResponse = "HTTP/1.1 200 OK\r\nDate: Tue, 29 Dec 2026 10:00:00 GMT\r\nConnection: keep-alive\r\nKeep-Alive: timeout=5\r\nContent-Length: 2\r\n\r\nok"

func TestCommonMessagesArePlain(t *testing.T) {
	req := &http.Request{Method: http.MethodGet, Host: "shop:8080", URL: &url.URL{Path: "/"}, Header: http.Header{"User-Agent": {""}, "Accept": {"*/*"}}}
	if _, ok := appendPlainRequest(nil, req); !ok {
		t.Error("the request is left to net/http")
	}
	if size := parsePlainResponse([]byte(nodeResponse), req, http.Header{}, new(http.Response)); size != len(nodeResponse)-2 {
		t.Errorf("the response's header has %d bytes", size)
	}
}

func FuzzPlainResponse(f *testing.F) {
	f.Add(nodeResponse, http.MethodGet)
	f.Add(nodeResponse, http.MethodHead)
	for _, status := range []string{"200", "200 ", "404 Not  Found", " 200 OK", "+20 OK", "0200 OK", "103 Hints", "204 None", "304 Same", "200 O\nX: K", "200 OK\r"} {
		f.Add("HTTP/1.1 "+status+"\r\nContent-Length: 1\r\n\r\nab", http.MethodGet)
	}
	for _, line := range []string{
		"a-b:c", "A:", "A: \t b \t", "A: 1\r\nB: 2\r\na: 3", "A : b", " folded", "A: b\r\n c", "A: b\nC: d", "A: b\n", "A: b\rc", ": b", "A", "A: \x00", "A: \xff", "Ä: b",
		"Content-Length: 1", "content-length: 2", "Transfer-Encoding: chunked", "Trailer: A", "Pragma: no-cache", "Connection: close", "Connection: Keep-Alive",
	} {
		f.Add("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n"+line+"\r\n\r\nab", http.MethodPost)
	}
	for _, length := range []string{"0", "01", "+1", "-1", "1,1", "1_0", "", "9223372036854775808"} {
		f.Add("HTTP/1.1 200 OK\r\nContent-Length: "+length+"\r\n\r\nab", http.MethodGet)
	}
	f.Fuzz(func(t *testing.T, input, method string) {
		var got http.Response
		req := &http.Request{Method: method}
		size := parsePlainResponse([]byte(input), req, http.Header{}, &got)
		if size == 0 {
			return
		}
		want, err := http.ReadResponse(bufio.NewReader(strings.NewReader(input)), req)
		if err != nil {
			t.Fatalf("net/http refuses what was taken: %v", err)
		}
		body, _ := io.ReadAll(want.Body)
		if rest := input[size:]; string(body) != rest[:min(int64(len(rest)), got.ContentLength)] {
			t.Errorf("net/http has the body %q", body)
		}
		if want.Body = nil; !reflect.DeepEqual(&got, want) {
			t.Errorf("got %+v, want %+v", got, *want)
		}
	})
}

func FuzzPlainRequest(f *testing.F) {
	for _, method := range []string{"GET", "POST", "DELETE", "CONNECT", ""} {
		f.Add(method, "shop.example.org", "/a%2Fb", "q=1", "curl", "Accept", "*/*")
	}
	for _, odd := range []string{"", " a", "a\r\nB: c", "a\x00", "ä", "[fe80::1%en0]:80", "a:", "//a", "Host", "Content-Length", "Connection"} {
		for place := range 6 {
			parts := [6]string{"shop", "/", "q", "curl", "A", "b"}
			parts[place] = odd
			f.Add("PUT", parts[0], parts[1], parts[2], parts[3], parts[4], parts[5])
		}
	}
	f.Fuzz(func(t *testing.T, method, host, path, query, agent, name, value string) {
		req := &http.Request{
			Method: method, Host: host, URL: &url.URL{Scheme: "http", Host: "instance", Opaque: path, RawQuery: query},
			Header: http.Header{"User-Agent": {agent}, "M": {"1", "2"}, name: {value}},
		}
		got, ok := appendPlainRequest(nil, req)
		if !ok {
			return
		}
		var want bytes.Buffer
		if err := req.Write(&want); err != nil || want.String() != string(got) {
			t.Errorf("got %q, want %q with error %v", got, &want, err)
		}
	})
}
