package contract_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// answerPatience is far above any expected time, so that a busy machine fails nothing.
const answerPatience = 90 * time.Second

// A reply is a response, read whole.
type reply struct {
	Status int
	Header http.Header
	Body   string
}

// want fails the test unless the reply has this status and body.
func (r reply) want(t *testing.T, status int, body string) {
	t.Helper()
	if r.Status != status || r.Body != body {
		t.Errorf("got %d %.200q (%d bytes), want %d %.200q (%d bytes)", r.Status, r.Body, len(r.Body), status, body, len(body))
	}
}

// send makes a request on a connection of its own. The headers are names and values in turn.
func (i *instance) send(t *testing.T, method, path, body string, headers ...string) reply {
	t.Helper()
	w := i.connect(t)
	defer func() { _ = w.Close() }()
	w.request(t, method, path, body, headers...)
	return w.reply(t, method)
}

// ask posts text.
func (i *instance) ask(t *testing.T, body string, headers ...string) reply {
	t.Helper()
	return i.send(t, http.MethodPost, "/", body, headers...)
}

// A wire is one connection to an instance.
type wire struct {
	net.Conn
	reader *bufio.Reader
}

func (i *instance) connect(t *testing.T) wire {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimSuffix(strings.TrimPrefix(i.URL, "http://"), "/"))
	if err != nil {
		t.Fatalf("%v; the log:\n%s", err, i.Log())
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(answerPatience))
	return wire{conn, bufio.NewReader(conn)}
}

func (w wire) write(t *testing.T, text string) {
	t.Helper()
	if _, err := io.WriteString(w, text); err != nil {
		t.Fatal(err)
	}
}

func (w wire) request(t *testing.T, method, path, body string, headers ...string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://function.test"+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if body != "" {
		request.Header.Set("Content-Type", "text/plain")
	}
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	if err := request.Write(w); err != nil {
		t.Fatal(err)
	}
}

func (w wire) reply(t *testing.T, method string) reply {
	t.Helper()
	response, err := http.ReadResponse(w.reader, &http.Request{Method: method})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply{response.StatusCode, response.Header, string(body)}
}
