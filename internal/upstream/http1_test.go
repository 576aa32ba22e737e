package upstream

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"
)

const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

// warm leaves the client with one idle connection, which a slow machine cannot make expire.
func (r *rig) warm() peer {
	r.Helper()
	done := r.begin(r.call(http.MethodGet, ""))
	p := r.accept().hear().say(ok)
	r.expect(done, "ok")
	if len(r.client.idle) != 1 {
		r.Fatalf("%d idle connections", len(r.client.idle))
	}
	r.client.idle[0].idleSince = time.Now().Add(patience)
	return p
}

func TestAConnectionIsUsedAgain(t *testing.T) {
	r := newRig(t, false)
	p := r.warm()
	done := r.begin(r.call(http.MethodPost, "body"))
	p.hear().say(ok)
	r.expect(done, "ok")
}

func TestAStaleConnectionIsPassedOver(t *testing.T) {
	for name, spoil := range map[string]func(*rig, peer, *conn){
		"closed": func(r *rig, p peer, idle *conn) {
			r.must(p.Close())
			r.awaitNews(idle.socket)
		},
		"reset": func(r *rig, p peer, idle *conn) {
			r.must(errors.Join(p.SetLinger(0), p.Close()))
			r.awaitNews(idle.socket)
		},
		"written to": func(r *rig, p peer, idle *conn) {
			p.say("HTTP/1.1 408 Request Timeout\r\n\r\n")
			r.awaitNews(idle.socket)
		},
		"old": func(_ *rig, _ peer, idle *conn) { idle.idleSince = time.Now().Add(-2 * idleLife) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, false)
			p := r.warm()
			spoil(r, p, r.client.idle[0])
			done := r.begin(r.call(http.MethodPost, "body"))
			r.accept().hear().say(ok)
			r.expect(done, "ok")
		})
	}
}

func TestIdleConnectionsAreClosed(t *testing.T) {
	r := newRig(t, false)
	p := r.warm()
	if r.client.CloseExpired(); len(r.client.idle) != 1 {
		t.Fatal("a fresh connection was closed")
	}
	r.client.idle[0].idleSince = time.Now().Add(-2 * idleLife)
	r.client.CloseExpired()
	p.expectEnd()

	p = r.warm()
	r.client.Close()
	p.expectEnd()
}

func TestOnlyASafeRequestIsRepeatedWhenAUsedConnectionCloses(t *testing.T) {
	r := newRig(t, false)
	for _, call := range []Call{r.call(http.MethodPost, ""), r.call(http.MethodDelete, ""), r.call(http.MethodGet, "body")} {
		p := r.warm()
		done := r.begin(call)
		r.must(p.hear().Close())
		if got := <-done; !errors.Is(got.err, errSilent) || r.ctx.Err() != nil {
			t.Fatalf("%s: got %v", call.Request.Method, got)
		}
	}
	p := r.warm()
	done := r.begin(r.call(http.MethodGet, ""))
	r.must(p.hear().Close())
	r.accept().hear().say(ok)
	r.expect(done, "ok")
}

func TestNotSentMeansThatTheProgramSawNothing(t *testing.T) {
	r := newRig(t, false)
	p := r.warm()
	r.must(r.listener.Close())
	done := r.begin(r.call(http.MethodGet, ""))
	r.must(p.hear().Close())
	if got := <-done; got.err == nil || errors.Is(got.err, ErrNotSent) {
		t.Errorf("a request that was read got %v", got)
	}
	if got := <-r.begin(r.call(http.MethodPost, "body")); !errors.Is(got.err, ErrNotSent) {
		t.Errorf("a request with no connection got %v", got)
	}
}

func TestAMalformedResponseIsAnError(t *testing.T) {
	for name, response := range map[string]string{
		"not HTTP":       "SSH-2.0-hello\r\n",
		"status too low": "HTTP/1.1 042 What\r\n\r\n",
		"two lengths":    "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nok",
		"endless hints":  strings.Repeat("HTTP/1.1 103 Early Hints\r\n\r\n", maxHeaderBytes/20) + ok,
		"huge header":    "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", maxHeaderBytes) + "\r\n\r\n",
		"short body":     strings.TrimSuffix(ok, "k"),
	} {
		r := newRig(t, false)
		done := r.begin(r.call(http.MethodGet, ""))
		_ = r.accept().hear().say(response).CloseWrite()
		if got := <-done; got.err == nil || errors.Is(got.err, ErrNotSent) || len(r.client.idle) > 0 {
			t.Errorf("%s: got %v, and %d connections were kept", name, got, len(r.client.idle))
		}
	}
}

func TestBytesAfterAResponseAreNotTheNextOne(t *testing.T) {
	r := newRig(t, false)
	done := r.begin(r.call(http.MethodGet, ""))
	r.accept().hear().say(ok + strings.ReplaceAll(ok, "ok", "no"))
	r.expect(done, "ok")
	done = r.begin(r.call(http.MethodGet, ""))
	r.accept().hear().say(ok)
	r.expect(done, "ok")
}

func TestALingeringCallPassesTheLeavingOnAndWaits(t *testing.T) {
	leaveThen := func(then func(r *rig, p peer, timeUp func(), done <-chan result)) {
		r := newRig(t, false)
		client, leave := context.WithCancel(r.ctx)
		linger, timeUp := context.WithCancel(r.ctx)
		defer timeUp()
		done := r.begin(Call{Request: r.call(http.MethodGet, "").Request.WithContext(client), Linger: linger})
		p := r.accept().hear()
		leave()
		p.expectEnd()
		then(r, p, timeUp, done)
	}
	leaveThen(func(r *rig, p peer, _ func(), done <-chan result) {
		p.say(ok)
		if r.expect(done, "ok"); len(r.client.idle) > 0 {
			t.Error("a half-closed connection was kept")
		}
	})
	leaveThen(func(r *rig, _ peer, timeUp func(), done <-chan result) {
		timeUp()
		if got := <-done; got.err == nil || r.ctx.Err() != nil {
			t.Errorf("when the time was up, got %v", got)
		}
	})
}

func TestATunnelThatOpensAfterTheCutIsCutToo(t *testing.T) {
	r := newRig(t, false)
	done := r.begin(r.call(http.MethodGet, ""))
	p := r.accept().hear()
	r.client.CloseTunnels()
	p.say("HTTP/1.1 101 Switching Protocols\r\n\r\n").expectEnd()
	if got := <-done; got.err == nil {
		t.Errorf("got %v", got)
	}
}
