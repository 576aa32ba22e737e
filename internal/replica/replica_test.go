package replica_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/upstream"
)

// echo answers once it has the whole body.
func echo(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	_, _ = w.Write(body)
}

// load keeps clients busy at each gateway until the result is called. That first waits for more answers.
func (r *rig) load(body string, gateways ...*running) (finish func()) {
	var clients sync.WaitGroup
	var answers atomic.Int32
	var over atomic.Bool
	for i := range 4 * len(gateways) {
		clients.Go(func() {
			for !over.Load() && !r.Failed() {
				r.expect(gateways[i%len(gateways)], "/", body, body)
				answers.Add(1)
			}
		})
	}
	more := func() {
		enough := answers.Load() + 50
		r.await("answers", func() bool { return answers.Load() >= enough || r.Failed() })
	}
	more()
	return func() {
		more()
		over.Store(true)
		clients.Wait()
	}
}

func (r *rig) expectLimitHeld() {
	r.Helper()
	for _, i := range r.started() {
		if most := int(i.most.Load()); most > r.config.Limit {
			r.Errorf("a program had %d requests at once", most)
		}
	}
}

func TestARequestAtEitherGatewayWakesAndScalesTheRevision(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, h2c bool) {
		var together sync.WaitGroup
		together.Add(4)
		r := newRig(t, pool.Config{Limit: 1, H2C: h2c, Scale: scaling(0, 10)}, func(w http.ResponseWriter, req *http.Request) {
			together.Done()
			together.Wait()
			echo(w, req)
		})
		var clients sync.WaitGroup
		for i := range 4 {
			clients.Go(func() { r.expect(r.gateways[i%2], "/", "x", "x") })
		}
		if clients.Wait(); len(r.started()) != 4 {
			t.Errorf("%d instances were started for 4 requests", len(r.started()))
		}
	})
}

func TestNoRequestWaitsBehindOneOfAnotherGateway(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, h2c bool) {
		arrived, release := make(chan struct{}), make(chan struct{})
		r := newRig(t, pool.Config{Limit: 1, H2C: h2c, Scale: scaling(2, 2)}, func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/hold" {
				arrived <- struct{}{}
				<-release
			}
			echo(w, req)
		})
		for i, holder := range r.gateways {
			var held sync.WaitGroup
			held.Go(func() { r.expect(holder, "/hold", "", "") })
			<-arrived
			for range 20 {
				r.expect(r.gateways[1-i], "/", "quick", "quick")
			}
			release <- struct{}{}
			held.Wait()
		}
		r.expectLimitHeld()
	})
}

func TestTheSidecarKeepsTheLimitWhenBothGatewaysOwnTheQueue(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, h2c bool) {
		r := newRig(t, pool.Config{Limit: 1, H2C: h2c, Scale: scaling(2, 2)}, func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/slow" {
				time.Sleep(200 * time.Millisecond) // long enough for a refusal
			}
			echo(w, req)
		})
		r.list()
		finish := r.load(strings.Repeat("body", 100_000), r.gateways...)
		for _, g := range r.gateways {
			r.expect(g, "/slow", "slow", "slow")
		}
		finish()
		r.expectLimitHeld()
	})
}

func TestRequestsWithBodiesPassAnInstanceThatDrainsUnannounced(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, h2c bool) {
		for _, limit := range []int{0, 1} {
			r := newRig(t, pool.Config{Limit: limit, H2C: h2c, Scale: scaling(3, 3)}, echo)
			finish := r.load(strings.Repeat("body", 100_000), r.gateways...)
			for _, i := range r.started()[:2] {
				i.terminate()
				i.ended.Wait()
			}
			finish()
		}
	})
}

func TestRequestsPassAProgramThatHasStoppedListening(t *testing.T) {
	onBothProtocolsAndTLS(t, func(t *testing.T, h2c bool) {
		r := newRig(t, pool.Config{Limit: 1, H2C: h2c, Scale: scaling(2, 2)}, echo)
		r.must(r.started()[0].program.Close())
		r.load("body", r.gateways...)()
	})
}

func TestEitherGatewayLeavesAndItsQueueMovesOn(t *testing.T) {
	t.Parallel()
	for i := range 2 {
		r := newRig(t, pool.Config{Limit: 1, Scale: scaling(2, 2)}, echo)
		staying := r.gateways[1-i]
		finish := r.load("body", staying)
		r.list(staying)
		r.gateways[i].stop()
		finish()
		r.expectLimitHeld()
	}
}

func TestAnOwnerThatDoesNotAnswerIsPassedOver(t *testing.T) {
	t.Parallel()
	r := newRig(t, pool.Config{Limit: 1, Scale: scaling(1, 1)}, echo)
	var dead []*running
	for i := range 40 { // one of them is all but sure to own the queue
		dead = append(dead, &running{address: fmt.Sprintf("127.1.0.%d", 1+i)})
	}
	r.list(append(dead, r.gateways...)...)
	r.load("body", r.gateways...)()
}

func TestGatewaysServeWhileTheControllerIsAway(t *testing.T) {
	t.Parallel()
	r := newRig(t, pool.Config{Limit: 1, Scale: scaling(2, 2)}, echo)
	finish := r.load("body", r.gateways...)
	r.away()
	r.await("the links to end", func() bool {
		now, cancel := context.WithCancel(t.Context())
		cancel()
		return r.hub.Await(now) != nil
	})
	finish()
	r.expectLimitHeld()

	// What has changed meanwhile reaches them with the whole state.
	r.hub.SetHosts("shop", nil, nil, nil)
	r.serveLinks()
	r.must(r.hub.Await(t.Context()))
	for _, g := range r.gateways {
		if _, err := r.post(g, "/", strings.NewReader("")); err == nil || !strings.HasPrefix(err.Error(), "404") {
			t.Errorf("a host that has gone gave %v", err)
		}
	}
}

func TestStreamsPassBothHops(t *testing.T) {
	onBothProtocolsAndTLS(t, func(t *testing.T, h2c bool) {
		r := newRig(t, pool.Config{Limit: 1, H2C: h2c, Scale: scaling(1, 1)}, func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/socket" {
				socket, err := websocket.Accept(w, req, nil)
				if err == nil {
					stream := websocket.NetConn(req.Context(), socket, websocket.MessageText)
					_, _ = io.Copy(stream, stream)
					_ = stream.Close()
				}
				return
			}
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			w.Header().Set(upstream.RefusalHeader, "forged")
			for part, err := make([]byte, 3), error(nil); err == nil; _ = control.Flush() {
				var n int
				n, err = io.ReadFull(req.Body, part)
				_, _ = w.Write(part[:n])
			}
			w.Header().Set(http.TrailerPrefix+"Key-Seen", "["+req.Header.Get(upstream.KeyHeader)+"]")
		})
		for _, g := range r.gateways {
			body, feed := io.Pipe()
			request, err := http.NewRequest(http.MethodPost, "http://"+g.http, io.MultiReader(strings.NewReader("one"), body))
			r.must(err)
			request.Host = host
			response, err := r.client.Do(request)
			r.must(err)
			part := make([]byte, 3)
			_, err = io.ReadFull(response.Body, part)
			r.must(err)
			_, _ = io.WriteString(feed, "two")
			_ = feed.Close()
			rest, err := io.ReadAll(response.Body)
			r.must(errors.Join(err, response.Body.Close()))
			if got := string(part) + string(rest) + response.Trailer.Get("Key-Seen"); got != "onetwo[]" {
				t.Errorf("got %q", got)
			}

			socket, _, err := websocket.Dial(t.Context(), "ws://"+g.http+"/socket", &websocket.DialOptions{Host: host})
			r.must(err)
			r.must(socket.Write(t.Context(), websocket.MessageText, []byte("ping")))
			_, message, err := socket.Read(t.Context())
			if r.must(errors.Join(err, socket.CloseNow())); !bytes.Equal(message, []byte("ping")) {
				t.Errorf("got %q", message)
			}
		}
	})
}

func TestABareNameWaitsForTheNewsOfItsCaller(t *testing.T) {
	t.Parallel()
	r := newRig(t, pool.Config{Scale: scaling(1, 1)}, echo)
	for call, want := range map[[2]string]int{{"default", "shop"}: 200, {"other", "shop"}: 404, {"other", "shop.default.svc.corp.example"}: 200} {
		namespace, name := call[0], call[1]
		r.hub.SetCaller("127.0.0.9", nil)
		r.must(r.hub.Await(t.Context()))
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 9)}}).Dial("tcp", r.gateways[0].local)
		r.must(err)
		fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\n\r\n", name)
		r.hub.SetCaller("127.0.0.9", &link.Caller{Namespace: namespace})
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if r.must(errors.Join(err, conn.Close())); response.StatusCode != want {
			t.Errorf("%s from %s: got %d, want %d", name, namespace, response.StatusCode, want)
		}
	}
}

func TestATimedOutCallHasItsInstanceReplacedAndIsCounted(t *testing.T) {
	t.Parallel()
	r := newRig(t, pool.Config{Function: "shop", CallTimeout: time.Second, Scale: scaling(1, 1)}, func(_ http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
	})
	if _, err := r.post(r.gateways[0], "/", strings.NewReader("")); err == nil || !strings.HasPrefix(err.Error(), "408") {
		t.Errorf("got %v", err)
	}
	r.await("another instance", func() bool { return len(r.started()) == 2 })
	r.await("the count", func() bool { return r.pools.Calls("default", "shop")["POST"].Failures == 1 })
}
