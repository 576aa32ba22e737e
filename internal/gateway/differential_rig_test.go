package gateway

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A scene is one proxy between a bare client and a bare program. The test's goroutine plays both, so
// the transcript of what they see has one order.
type scene struct {
	*rig
	standard   bool
	listener   net.Listener
	caller     wire
	method     string // of the client's last request
	line       *hookup
	asked      *http.Request
	answered   *http.Response
	transcript []string

	mu      sync.Mutex
	hookups []*hookup
}

// A hookup is a connection between the proxy and the program. The wire is the program's end.
type hookup struct {
	wire
	proxyEnd *net.TCPConn
	number   int
}

func newScene(t *testing.T, proxy func(*scene)) *scene {
	s := &scene{rig: newRig(t, path{})}
	s.listener = s.listen()
	proxy(s)
	s.caller = s.dial()
	t.Cleanup(func() {
		_ = s.listener.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, h := range s.hookups {
			_ = h.Close()
		}
	})
	return s
}

func (s *scene) listen() net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	return listener
}

// connect is the proxy's dialler. It accepts as well, so that the scene knows both ends.
func (s *scene) connect(ctx context.Context) (net.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	out, err := new(net.Dialer).DialContext(ctx, "tcp", s.listener.Addr().String())
	if err != nil {
		return nil, err
	}
	in, err := s.listener.Accept()
	if err != nil {
		return nil, errors.Join(err, out.Close())
	}
	_ = in.SetDeadline(time.Now().Add(patience))
	s.hookups = append(s.hookups, &hookup{wire{in.(*net.TCPConn), bufio.NewReader(in)}, out.(*net.TCPConn), len(s.hookups) + 1})
	return out, nil
}

func (s *scene) note(format string, args ...any) {
	s.transcript = append(s.transcript, fmt.Sprintf(format, args...))
}

// noteHeader takes the lines as they are on the wire, since net/http's parser would tidy differences away.
func (s *scene) noteHeader(who string, in *bufio.Reader) {
	s.Helper()
	var block []byte
	for !bytes.HasSuffix(block, []byte("\r\n\r\n")) {
		var err error
		block, err = in.Peek(len(block) + 1)
		s.must(err)
	}
	for line := range strings.SplitSeq(strings.TrimRight(string(block), "\r\n"), "\r\n") {
		switch name, value, _ := strings.Cut(line, ": "); {
		case name == "Date": // the runs may fall in different seconds
			s.note("%s: Date", who)
		case name == "Server-Timing" && strings.HasPrefix(value, "rouse-start"): // only Rouse starts programs
		case name == "Trailer": // ReverseProxy lists the names in a map's order
			s.note("%s: Trailer: %s", who, slices.Sorted(strings.FieldsSeq(strings.ReplaceAll(value, ",", " "))))
		default:
			s.note("%s: %s", who, line)
		}
	}
}

// noteBody takes a pointer because undeclared trailers come in a new map.
func (s *scene) noteBody(who string, body io.Reader, trailer *http.Header) {
	s.Helper()
	text, err := io.ReadAll(body)
	if err != nil {
		s.mustNotHang(err)
		s.note("%s: body %q, cut short", who, text)
		return
	}
	s.note("%s: body %q", who, text)
	if len(*trailer) > 0 {
		s.note("%s: trailers %v", who, *trailer)
	}
}

// noteClose makes no difference between an end and a reset: that depends on what was still unread.
func (s *scene) noteClose(who string, w wire) {
	s.Helper()
	rest, err := io.ReadAll(w.in)
	s.mustNotHang(err)
	s.note("%s: closed after %q", who, rest)
	_ = w.Close()
}

func (s *scene) mustNotHang(err error) {
	s.Helper()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.Fatal(err)
	}
}

func (s *scene) clientAsks(request string) {
	s.method, _, _ = strings.Cut(request, " ")
	s.write(s.caller, request)
}

// clientReadsHeader reads one header, which may be a 1xx.
func (s *scene) clientReadsHeader() {
	s.noteHeader("client", s.caller.in)
	res, err := http.ReadResponse(s.caller.in, &http.Request{Method: s.method})
	s.must(err)
	s.answered = res
}

func (s *scene) clientReadsBody() { s.noteBody("client", s.answered.Body, &s.answered.Trailer) }

func (s *scene) clientReads() {
	for s.clientReadsHeader(); s.answered.StatusCode < http.StatusOK; {
		s.clientReadsHeader()
	}
	s.clientReadsBody()
}

func (s *scene) clientReadsEarlyReply() {
	s.clientReads()
	// Rouse closes the connection of a client whose upload has stalled, and may say so; net/http waits on.
	s.transcript = slices.DeleteFunc(s.transcript, func(line string) bool { return line == "client: Connection: close" })
}

func (s *scene) clientLeaves() { s.must(s.caller.Close()) }

func (s *scene) clientSeesClose() { s.noteClose("client", s.caller) }

// programReadsHeader takes the next request, on whichever connection it comes.
func (s *scene) programReadsHeader() {
	await(s.T, "a request to the program", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, s.line = range s.hookups {
			if data, _ := pendingOn(s.line.TCPConn); data {
				return true
			}
		}
		return false
	})
	s.note("program: connection %d", s.line.number)
	s.noteHeader("program", s.line.in)
	req, err := http.ReadRequest(s.line.in)
	s.must(err)
	s.asked = req
}

func (s *scene) programReadsBody() { s.noteBody("program", s.asked.Body, &s.asked.Trailer) }

func (s *scene) programReads() {
	s.programReadsHeader()
	s.programReadsBody()
}

// programReadsOnKept skips the run, to have it played again, if the request came on a new connection.
// Both proxies give up a good connection when the machine stalls at the wrong moment.
func (s *scene) programReadsOnKept() {
	kept := s.line
	if s.programReads(); s.line != kept {
		s.Skip("the connection to the program was not kept")
	}
}

func (s *scene) programSends(text string) { s.write(s.line, text) }

func (s *scene) programCloses() { s.must(s.line.Close()) }

func (s *scene) programSeesClose() { s.noteClose("program", s.line.wire) }

// awaitArrival waits until what the program did to an idle connection has reached the proxy's socket.
func (s *scene) awaitArrival() {
	await(s.T, "news on the idle connection", func() bool {
		data, ended := pendingOn(s.line.proxyEnd)
		return data || ended
	})
}

// awaitEviction waits for http.Transport's reader to drop a spoilt connection. Rouse looks when it takes one.
func (s *scene) awaitEviction() {
	await(s.T, "the idle connection's end", func() bool {
		return !s.standard || s.line.proxyEnd.SetWriteDeadline(time.Time{}) != nil
	})
}

// pendingOn says what a read would find, and takes nothing.
func pendingOn(socket *net.TCPConn) (data, ended bool) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return false, true
	}
	err = raw.Control(func(fd uintptr) {
		n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
		data, ended = n > 0, n == 0 && err == nil
	})
	return data, ended || err != nil
}
