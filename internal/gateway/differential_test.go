package gateway

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/testenv"
)

// A script is played through each proxy, and the transcripts must be equal.
type script struct {
	name string
	play func(*scene)
	// want has lines that the transcript must hold in this order, so that failing alike does not pass.
	want []string
	// never, if set, is text that no line may hold.
	never string
}

func TestAgreesWithTheStandardTransport(t *testing.T) {
	// After an unfinished upload, net/http keeps a goroutine for longer than TestMain's check waits.
	others := goleak.IgnoreCurrent()
	t.Cleanup(func() { testenv.Eventually(t, func() error { return goleak.Find(others) }) })
	for topic, scripts := range map[string][]script{
		"trailers": trailerScripts, "1xx": informationalScripts, "early replies": earlyReplyScripts,
		"cancellation": cancellationScripts, "keep-alive": keepAliveScripts, "hop-by-hop": hopByHopScripts,
		"framing": framingScripts,
	} {
		for _, c := range scripts {
			t.Run(topic+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				standard := c.through(t, "standard", standardProxy)
				// Under a limit, a call is watched and ended by other code.
				for name, proxy := range map[string]func(*scene){"rouse": rouseProxy(0), "rouse with a limit": rouseProxy(1)} {
					if got := c.through(t, name, proxy); got != "" && standard != "" && got != standard {
						t.Errorf("through %s:\n%s\n\nthrough the standard proxy:\n%s", name, got, standard)
					}
				}
			})
		}
	}
}

// through returns the transcript, which is empty if the run has failed or -run has left it out.
func (c script) through(t *testing.T, name string, proxy func(*scene)) (transcript string) {
	const tries = 5 // see programReadsOnKept
	for range tries {
		skipped := false
		t.Run(name, func(t *testing.T) {
			s := newScene(t, proxy)
			defer func() {
				if skipped = t.Skipped(); t.Failed() {
					t.Log("\n" + strings.Join(s.transcript, "\n"))
				} else {
					transcript = strings.Join(s.transcript, "\n")
				}
			}()
			c.play(s)
			c.check(t, s.transcript)
		})
		if !skipped {
			return transcript
		}
	}
	t.Errorf("%s did not use its connection to the program again in %d runs", name, tries)
	return ""
}

func (c script) check(t *testing.T, lines []string) {
	if len(c.want) == 0 {
		t.Error("the script expects nothing")
	}
	if c.never != "" && strings.Contains(strings.Join(lines, "\n"), c.never) {
		t.Errorf("%q got through", c.never)
	}
	for _, want := range c.want {
		at := slices.Index(lines, want)
		if at < 0 {
			t.Fatalf("the line %q is missing or out of order", want)
		}
		lines = lines[at+1:]
	}
}

func rouseProxy(concurrency int) func(*scene) {
	return func(s *scene) {
		v := newRevision(s.T, "hello-00001", false, nil)
		v.config.Limit = concurrency
		v.pool = s.pools.Add(v.key, sceneRevision{v, s}, v.config, func() {})
		s.routeTo(v)
	}
}

// A sceneRevision has instances whose connections lead to the scene's program.
type sceneRevision struct {
	*revision
	scene *scene
}

func (v sceneRevision) Start(doubt bool, report func(backend.State)) backend.Instance {
	return sceneInstance{v.revision.Start(doubt, report), v.scene}
}

type sceneInstance struct {
	backend.Instance
	scene *scene
}

func (i sceneInstance) Dial(ctx context.Context) (net.Conn, error) { return i.scene.connect(ctx) }

// standardProxy is httputil.ReverseProxy on an http.Transport. Each comment in it, and in standardWriter,
// names a way in which Rouse differs on purpose.
func standardProxy(s *scene) {
	transport := &http.Transport{
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return s.connect(ctx) },
		DisableCompression: true, // the program sees the client's headers, and no Accept-Encoding besides
	}
	proxy := &httputil.ReverseProxy{
		Transport:     transport,
		ErrorLog:      log.New(io.Discard, "", 0),
		FlushInterval: -1, // bodies stream, also those of known length
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", "program"
			r.SetXForwarded()
			// Rouse sets Forwarded too.
			r.Out.Header.Set("Forwarded", fmt.Sprintf("for=127.0.0.1;host=%s;proto=http", r.In.Host))
			// The gateway answers Expect itself.
			r.Out.Header.Del("Expect")
			// Trailers pass through; ReverseProxy copies them before they have values.
			r.Out.Trailer = r.In.Trailer
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			// Rouse's 502 has a text.
			http.Error(w, "the program refused or dropped the connection", http.StatusBadGateway)
		},
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Bodies stream both ways at once.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(standardWriter{w, r}, r)
	})}
	listener := s.listen()
	go func() { _ = server.Serve(listener) }()
	s.Cleanup(func() {
		_ = server.Close()
		transport.CloseIdleConnections()
	})
	s.standard, s.address = true, listener.Addr().String()
}

type standardWriter struct {
	http.ResponseWriter
	request *http.Request
}

func (w standardWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w standardWriter) WriteHeader(status int) {
	switch {
	case status == http.StatusContinue: // the gateway answers Expect itself, so the program's 100 is for nobody
		return
	case status < http.StatusOK && !w.request.ProtoAtLeast(1, 1): // an HTTP/1.0 client would take it for the response
		return
	case status < http.StatusOK: // hop-by-hop headers end at the gateway in a 1xx too
		w.Header().Del("Keep-Alive")
	case w.Header()["Content-Type"] == nil: // Rouse guesses no type that the program did not give
		w.Header()["Content-Type"] = nil
	}
	w.ResponseWriter.WriteHeader(status)
}

const inChunks = "Transfer-Encoding: chunked"

var (
	plainGet   = head("GET /")
	nextGet    = head("GET /next")
	plainPost  = head("POST /", "Content-Length: 4") + "data"
	plainOK    = rawReply("200 OK", "Content-Length: 2") + "ok"
	earlyHints = rawReply("103 Early Hints", "Link: </a.css>")
)

// rawReply returns the header of an HTTP/1.1 response.
func rawReply(status string, fields ...string) string {
	return strings.Join(append([]string{"HTTP/1.1 " + status}, fields...), "\r\n") + "\r\n\r\n"
}

func (s *scene) roundTrip(request, reply string) {
	s.clientAsks(request)
	s.programReads()
	s.programSends(reply)
	s.clientReads()
}

func (s *scene) nextOnKept() {
	s.clientAsks(nextGet)
	s.programReadsOnKept()
	s.programSends(plainOK)
	s.clientReads()
}

// thenKept plays a round trip after which both connections must serve another.
func thenKept(request, reply string) func(*scene) {
	return func(s *scene) {
		s.roundTrip(request, reply)
		s.nextOnKept()
	}
}

// thenDropped plays a round trip after which the proxy must close the program's connection and keep the client's.
func thenDropped(request, reply string) func(*scene) {
	return func(s *scene) {
		s.roundTrip(request, reply)
		s.programSeesClose()
		s.roundTrip(nextGet, plainOK)
	}
}

func thenProgramCloses(request, reply string) func(*scene) {
	return func(s *scene) {
		s.clientAsks(request)
		s.programReads()
		s.programSends(reply)
		s.programCloses()
		s.clientReads()
	}
}

// thenClientClosed plays a round trip after which the proxy must close the client's connection.
func thenClientClosed(request, reply string) func(*scene) {
	return func(s *scene) {
		s.roundTrip(request, reply)
		s.clientSeesClose()
	}
}
