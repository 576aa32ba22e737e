package replica_test

import (
	"bufio"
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

	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/upstream"
)

// holder is a program whose requests for /hold wait, with their bodies unread, until it is released.
type holder struct {
	held    atomic.Int32
	release func()
	handler http.HandlerFunc
}

func newHolder() *holder {
	released := make(chan struct{})
	h := &holder{release: sync.OnceFunc(func() { close(released) })}
	h.handler = func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/hold" {
			h.held.Add(1)
			<-released
		}
		echo(w, req)
	}
	return h
}

func TestABorrowedSlotCountsOnce(t *testing.T) {
	t.Parallel()
	program := newHolder()
	r := newRig(t, pool.Config{Limit: 1, Scale: scaling(4, 50)}, program.handler)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer program.release()
	for i := range 4 {
		clients.Go(func() { r.expect(r.gateways[i%2], "/hold", "x", "x") })
	}
	r.await("reports of the whole load", func() bool { return r.pool.Demand().Concurrency > 3.9 && r.pool.Demand().RPS < 2 })
	if r.expect(r.gateways[0], "/", "x", "x"); len(r.started()) != 5 {
		t.Errorf("%d instances were started for 5 requests", len(r.started()))
	}
}

func TestASlotThatOnlyTheSidecarCountsHasAnotherInstanceStarted(t *testing.T) {
	t.Parallel()
	for i := range 2 {
		program := newHolder()
		r := newRig(t, pool.Config{Limit: 1, ResponseStartTimeout: 3 * time.Second, Scale: scaling(1, 5)}, program.handler)
		if _, err := r.post(r.gateways[i], "/hold", strings.NewReader("x")); err == nil || !strings.HasPrefix(err.Error(), "504") {
			t.Errorf("got %v", err)
		}
		r.expect(r.gateways[i], "/", "x", "x")
		program.release()
	}
}

func TestAnUnreadBodyHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	program := newHolder()
	r := newRig(t, pool.Config{H2C: true, Scale: scaling(1, 1)}, program.handler)
	var upload sync.WaitGroup
	defer upload.Wait()
	defer program.release()
	large := strings.Repeat("x", 8<<20)
	upload.Go(func() { r.expect(r.gateways[0], "/hold", large, large) })
	r.await("the upload", func() bool { return program.held.Load() == 1 })
	for range 200 {
		r.expect(r.gateways[0], "/", "small", "small")
	}
}

func TestASidecarStaysUntilItsLastResponseIsRead(t *testing.T) {
	t.Parallel()
	const size = 32 << 20
	var written atomic.Bool
	r := newRig(t, pool.Config{Scale: scaling(1, 1)}, func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodGet {
			_, _ = w.Write(make([]byte, size))
			written.Store(true)
		}
	})
	r.expect(r.gateways[0], "/ready", "", "")
	// The test is the gateway, as a real one may put all that is left into its client's socket and let go.
	endpoint := r.pool.Roster().Instances[0]
	conn, err := net.Dial("tcp", endpoint.Address)
	r.must(err)
	defer func() { _ = conn.Close() }()
	fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\n%s: %s\r\n\r\n", host, upstream.KeyHeader, endpoint.Key)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	r.must(err)
	instance := r.started()[0]
	instance.terminate()
	var read int64
	for !written.Load() && read < size { // what is left is then in the sockets
		n, err := io.CopyN(io.Discard, response.Body, 16<<10)
		r.must(err)
		read += n
	}
	ended, end := context.WithCancel(t.Context())
	go func() {
		instance.ended.Wait()
		end()
	}()
	select {
	case <-ended.Done():
		t.Errorf("the sidecar has ended with %d bytes unread", size-read)
	case <-time.After(3 * time.Second): // longer than its quiet
	}
	n, err := io.Copy(io.Discard, response.Body)
	if r.must(errors.Join(err, response.Body.Close(), conn.Close())); read+n != size {
		t.Errorf("got %d bytes", read+n)
	}
	<-ended.Done()
}

func TestNoCallReachesAStuckProgramThroughTheOtherGateway(t *testing.T) {
	t.Parallel()
	program := newHolder()
	defer program.release()
	r := newRig(t, pool.Config{CallTimeout: time.Second, Scale: scaling(1, 1)}, program.handler)
	_, _ = r.post(r.gateways[0], "/hold", strings.NewReader("x"))
	if r.expect(r.gateways[1], "/", "x", "x"); r.started()[0].most.Load() != 1 {
		t.Error("the stuck program got the call")
	}
}

func TestASidecarKeepsAConnectionWhoseBodyTheProgramHasLeft(t *testing.T) {
	t.Parallel()
	r := newRig(t, pool.Config{Scale: scaling(1, 1)}, func(w http.ResponseWriter, _ *http.Request) {
		control := http.NewResponseController(w)
		_, _ = control.EnableFullDuplex(), control.Flush()
	})
	r.expect(r.gateways[0], "/ready", "", "")
	endpoint, body := r.pool.Roster().Instances[0], make([]byte, 1<<20)
	r.await("a second answer on one connection", func() bool { // a stalled machine may rightly cost it
		conn, err := net.Dial("tcp", endpoint.Address)
		r.must(err)
		defer func() { _ = conn.Close() }()
		replies := bufio.NewReader(conn)
		answered := func() bool {
			response, err := http.ReadResponse(replies, nil)
			if err != nil {
				return false
			}
			_, err = io.Copy(io.Discard, response.Body)
			return errors.Join(err, response.Body.Close()) == nil
		}
		fields := fmt.Sprintf("Host: %s\r\n%s: %s\r\n", host, upstream.KeyHeader, endpoint.Key)
		fmt.Fprintf(conn, "POST / HTTP/1.1\r\n%sContent-Length: %d\r\n\r\n", fields, len(body))
		if _, err := replies.Peek(len("HTTP/1.1 100 Continue\r\n\r\nHTTP")); err != nil || !answered() {
			return false
		}
		fmt.Fprintf(conn, "%sGET / HTTP/1.1\r\n%s\r\n", body, fields)
		first, second := answered(), answered()
		return first && second
	})
}
