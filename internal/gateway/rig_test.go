package gateway

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/socket"
	"rouse.dev/rouse/internal/testenv"
)

// TestMain looks for leaks more than once, as net/http lingers over a connection for longer than one look waits.
func TestMain(m *testing.M) {
	status := m.Run()
	for end := time.Now().Add(patience); status == 0; {
		leak := goleak.Find()
		if leak == nil {
			break
		} else if time.Now().After(end) {
			log.Fatal(leak)
		}
	}
	os.Exit(status)
}

const (
	testHost = "hello.default.example.com"
	// patience turns a hang into a failure. It is far above any expected time.
	patience = time.Minute
)

// A path says which of the two hops speak HTTP/2.
type path struct{ clientH2, programH2 bool }

// A rig is a gateway on loopback, and a client whose every connection goes to it.
type rig struct {
	*testing.T
	path
	ctx     context.Context
	table   Table
	pools   *pool.Set
	gateway *Gateway
	watcher lastOutcome
	address string
	client  *http.Client
}

func newRig(t *testing.T, p path) *rig {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	r := &rig{T: t, path: p, ctx: ctx, pools: pool.NewSet(pool.Unlimited), address: listener.Addr().String()}
	// Half of the paths so show that a watcher changes nothing.
	if r.gateway = New(&r.table, r.pools); p.programH2 {
		r.gateway.WatchWith(&r.watcher)
	}
	server := r.gateway.Server()
	go func() { _ = server.Serve(socket.Listener(listener)) }()

	protocols := new(http.Protocols)
	protocols.SetHTTP1(!p.clientH2)
	protocols.SetUnencryptedHTTP2(p.clientH2)
	r.client = &http.Client{Transport: &http.Transport{
		Protocols:             protocols,
		DisableCompression:    true,
		MaxIdleConnsPerHost:   32,
		ExpectContinueTimeout: patience,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", r.address)
		},
	}}
	t.Cleanup(func() {
		cancel()
		r.client.CloseIdleConnections()
		_ = server.Close()
		r.pools.Close(ctx)
	})
	return r
}

func onEveryPath(t *testing.T, test func(*rig)) {
	for name, p := range map[string]path{
		"http1 to http1": {}, "http1 to h2c": {programH2: true}, "h2c to http1": {clientH2: true}, "h2c to h2c": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newRig(t, p))
		})
	}
}

// add makes a revision that is at zero and that no host leads to.
func (r *rig) add(name string, handler http.HandlerFunc, options ...func(*revision)) *revision {
	v := newRevision(r.T, name, r.programH2, handler)
	for _, option := range options {
		option(v)
	}
	v.pool = r.pools.Add(v.key, v, v.config, func() {})
	return v
}

func (r *rig) routeTo(v *revision) *revision {
	r.table.Set("hello", []Host{{Name: testHost, Targets: []Target{{v.key, 100}}}})
	return v
}

func (r *rig) deploy(handler http.HandlerFunc, options ...func(*revision)) *revision {
	return r.routeTo(r.add("hello-00001", handler, options...))
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) request(method, target string, body io.Reader) *http.Request {
	r.Helper()
	req, err := http.NewRequestWithContext(r.ctx, method, "http://"+testHost+target, body)
	r.must(err)
	return req
}

// open returns as soon as the response's header is there.
func (r *rig) open(req *http.Request) *http.Response {
	r.Helper()
	res, err := r.client.Do(req)
	r.must(err)
	r.Cleanup(func() { _ = res.Body.Close() })
	return res
}

// An answer is a response that has been read as far as it goes.
type answer struct {
	status          int
	header, trailer http.Header
	body            string
	err             error
}

func read(res *http.Response, err error) answer {
	if err != nil {
		return answer{err: err}
	}
	body, err := io.ReadAll(res.Body)
	return answer{res.StatusCode, res.Header, res.Trailer, string(body), errors.Join(err, res.Body.Close())}
}

func (r *rig) do(req *http.Request) answer { return read(r.client.Do(req)) }

func (r *rig) get(target string) answer { return r.do(r.request(http.MethodGet, target, nil)) }

func (r *rig) post(body string) *http.Request {
	return r.request(http.MethodPost, "/", strings.NewReader(body))
}

func (r *rig) begin(req *http.Request) <-chan answer {
	done := make(chan answer, 1)
	go func() { done <- r.do(req) }()
	return done
}

// upload returns a request whose body is what the test writes.
func (r *rig) upload() (*http.Request, *io.PipeWriter) {
	body, feed := io.Pipe()
	context.AfterFunc(r.ctx, func() { _ = feed.Close() })
	return r.request(http.MethodPost, "/", body), feed
}

func (r *rig) expect(got answer, status int, body string) {
	r.Helper()
	if got.err != nil || got.status != status || strings.TrimSpace(got.body) != body {
		r.Errorf("got %d %.200q with error %v, want %d %.200q", got.status, got.body, got.err, status, body)
	}
}

func (r *rig) write(to io.Writer, text string) {
	r.Helper()
	_, err := io.WriteString(to, text)
	r.must(err)
}

func (r *rig) expectNext(from io.Reader, want string) {
	r.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(from, got); err != nil || string(got) != want {
		r.Fatalf("read %q with error %v, want %q", got, err, want)
	}
}

// A wire is a bare HTTP/1 connection to the gateway, for what a client library would not send.
type wire struct {
	*net.TCPConn
	in *bufio.Reader
}

func (r *rig) dial() wire {
	r.Helper()
	socket, err := net.Dial("tcp", r.address)
	r.must(err)
	r.Cleanup(func() { _ = socket.Close() })
	r.must(socket.SetDeadline(time.Now().Add(patience)))
	return wire{socket.(*net.TCPConn), bufio.NewReader(socket)}
}

func (w wire) ask(request string) answer {
	if _, err := io.WriteString(w, request); err != nil {
		return answer{err: err}
	}
	return read(http.ReadResponse(w.in, nil))
}

// head returns the header of an HTTP/1.1 request.
func head(methodAndTarget string, fields ...string) string {
	return strings.Join(append([]string{methodAndTarget + " HTTP/1.1", "Host: " + testHost}, fields...), "\r\n") + "\r\n\r\n"
}

func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if !happened() {
			return errors.New("waiting for " + what)
		}
		return nil
	})
}

// A signal passes one event at a time between a test and its program. Its waits end with the test.
type signal struct {
	ctx    context.Context
	events chan struct{}
}

func (r *rig) signal() signal { return signal{r.ctx, make(chan struct{}, 16)} }

func (s signal) send() { s.events <- struct{}{} }

func (s signal) wait() bool {
	select {
	case <-s.events:
		return true
	case <-s.ctx.Done():
		return false
	}
}

func (r *rig) receive(s signal) {
	r.Helper()
	if !s.wait() {
		r.Fatal("the program gave no signal")
	}
}

func say(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

func flush(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

// echo answers with each part of the body as it comes.
func echo(w http.ResponseWriter, req *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex()
	for part := make([]byte, 4096); ; {
		n, err := req.Body.Read(part)
		flush(w, string(part[:n]))
		if err != nil {
			return
		}
	}
}
