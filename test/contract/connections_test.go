package contract_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

const postHead = "POST / HTTP/1.1\r\nHost: function.test\r\nContent-Type: text/plain\r\n"

func (s served) checkChunks(t *testing.T) {
	w, long := s.connect(t), strings.Repeat("x", 0x1abcd)
	// The second chunk ends in the middle of a character.
	w.write(t, postHead+"transfer-encoding: chunked\r\n\r\n3\r\na\r\n\r\n1\r\n\xc3\r\n1\r\n\xbc\r\n1abcd\r\n"+long+"\r\n0\r\n\r\n")
	w.reply(t, "POST").want(t, 200, "text:a\r\nü"+long)
	w.request(t, "POST", "/", "next")
	w.reply(t, "POST").want(t, 200, "text:next")
}

func (s served) checkContinue(t *testing.T) {
	w := s.connect(t)
	w.write(t, postHead+"Expect: 100-continue\r\nContent-Length: 4\r\n\r\n")
	w.reply(t, "POST").want(t, 100, "")
	w.write(t, "late")
	w.reply(t, "POST").want(t, 200, "text:late")
}

// checkUnescapedQuery sends characters that end in the bytes A0 and 85, which are spaces in Latin-1.
// The gateway passes a query on as it came.
func (s served) checkUnescapedQuery(t *testing.T) {
	got := s.send(t, "POST", "/?q=àÅ", "request", "X-Note", "n")
	if !s.StrictURL || got.Status != http.StatusBadRequest {
		got.want(t, 200, "POST|/|àÅ|n")
	}
}

// checkLargeHead stays under the gateway's limit.
func (s served) checkLargeHead(t *testing.T) {
	headers := []string{"Cookie", "a=" + strings.Repeat("b", 48<<10)}
	for n := range 150 {
		headers = append(headers, fmt.Sprint("X-", n), "x")
	}
	s.ask(t, "large", headers...).want(t, 200, "text:large")
}

func (s served) checkBodyLimit(t *testing.T) {
	w, sent := s.connect(t), make(chan struct{})
	w.write(t, fmt.Sprintf("%sContent-Length: %d\r\n\r\n", postHead, s.BodyLimit+1))
	go func() {
		defer close(sent)
		_, _ = w.Write(make([]byte, s.BodyLimit+1)) // The server need not read it.
	}()
	defer func() { _ = w.Close(); <-sent }()
	if got := w.reply(t, "POST"); got.Status != http.StatusRequestEntityTooLarge {
		t.Errorf("got %d %.200q, want 413", got.Status, got.Body)
	}
	s.ask(t, "next").want(t, 200, "text:next")
}

func (s served) checkKeepAlive(t *testing.T) {
	w := s.connect(t)
	w.request(t, "HEAD", "/", "")
	w.reply(t, "HEAD").want(t, 200, "")
	w.request(t, "POST", "/", "throw")
	w.reply(t, "POST")
	for i := range 150 {
		w.request(t, "POST", "/", fmt.Sprint(i))
		w.reply(t, "POST").want(t, 200, fmt.Sprint("text:", i))
	}
}

func (s served) checkNotHTTP(t *testing.T) {
	// A readiness probe connects and says nothing.
	_ = s.connect(t).Close()
	w := s.connect(t)
	w.write(t, "nonsense\r\n\r\n")
	_ = w.Conn.(*net.TCPConn).CloseWrite()
	if answer, _ := io.ReadAll(w); strings.Contains(string(answer), "text:") {
		t.Errorf("the handler was called: %q", answer)
	}
	s.ask(t, "next").want(t, 200, "text:next")
}

// hold returns once so many calls are inside the handler together.
func (s served) hold(t *testing.T, calls int) (wires []wire) {
	_ = os.Remove(s.gate)
	before := strings.Count(s.Log(), "waiting")
	for i := range calls {
		wires = append(wires, s.connect(t))
		wires[i].request(t, "POST", "/", "wait")
		s.awaitLog(t, "waiting", before+i+1)
	}
	return wires
}

func (s served) checkConcurrency(t *testing.T) {
	// The gateway keeps idle connections, which must not take up the server's workers.
	for range 70 {
		w := s.connect(t)
		w.request(t, "POST", "/", "idle")
		w.reply(t, "POST").want(t, 200, "text:idle")
	}
	wires := s.hold(t, 2)
	if got := s.ask(t, "throw"); got.Status != http.StatusInternalServerError {
		t.Errorf("a third call got %d, want 500", got.Status)
	}
	s.release(t)
	for _, w := range wires {
		w.reply(t, "POST").want(t, 200, "released")
	}
}

func (s served) checkClientLeaves(t *testing.T) {
	half := s.connect(t)
	half.write(t, postHead+"Content-Length: 100\r\n\r\nhalf")
	_ = half.Close()
	wires := s.hold(t, 2)
	_ = wires[0].Conn.(*net.TCPConn).SetLinger(0)
	_ = wires[0].Close()
	s.release(t)
	wires[1].reply(t, "POST").want(t, 200, "released")
	s.ask(t, "next").want(t, 200, "text:next")
}

// checkHalfClose does what the gateway does when a caller leaves. It takes a closed connection for the
// end of the call, and would then lift the timeout, and freeze or stop an instance that is still at work.
func (s served) checkHalfClose(t *testing.T) {
	w := s.hold(t, 1)[0]
	must(t, w.Conn.(*net.TCPConn).CloseWrite())
	s.ask(t, "next").want(t, 200, "text:next")
	s.release(t)
	w.reply(t, "POST").want(t, 200, "released")
	if rest, err := io.ReadAll(w.reader); len(rest) > 0 || err != nil {
		t.Errorf("the connection ended with %q, %v", rest, err)
	}
}

// checkStop wants an exit of the server's own, as PID 1 is not ended by a signal that it does not handle.
func (s served) checkStop(t *testing.T) {
	idle := s.connect(t)
	idle.request(t, "POST", "/", "idle")
	idle.reply(t, "POST").want(t, 200, "text:idle")
	err := s.Stop()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 128+int(syscall.SIGTERM)) {
		t.Errorf("it ended with %v; the log:\n%s", err, s.Log())
	}
}
