package sidecar

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/mutual"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/socket"
	"rouse.dev/rouse/internal/upstream"
)

const (
	// quiet is how long a drained sidecar must get no request before it ends. It is longer than a gateway
	// keeps an idle connection, so none is written to as it closes.
	quiet = 1200 * time.Millisecond
	// signalPatience is how long a preStop hook waits for the sidecar's own SIGTERM. None comes if the
	// kubelet is only restarting that container.
	signalPatience = 5 * time.Second
	// From just before a call times out, others are refused until every gateway will have heard of that.
	stuckEarly, stuckFor = 100 * time.Millisecond, 2 * time.Second
	// Clients share a gateway's HTTP/2 connection, so it must hold the unread bodies of all of its streams.
	maxStreams, streamWindow = 250, 256 << 10
)

type sidecar struct {
	pool    *pool.Pool
	digest  string
	program *program

	stopping    <-chan struct{}
	drained     chan struct{}
	lastRequest atomic.Pointer[time.Time]
	stuckUntil  atomic.Pointer[time.Time]
	connections atomic.Int32 // of gateways

	mu       sync.RWMutex // held to read while a request is admitted
	draining bool
	requests sync.WaitGroup
}

// Listeners are those of Port, TLSPort and AdminPort.
type Listeners struct{ Plain, TLS, Admin net.Listener }

// Run serves until ctx ends, and then until the requests have. It closes the listeners.
func Run(ctx context.Context, spec Spec, address string, on Listeners) error {
	secure, err := cmp.Or(spec.TLS, &mutual.Credentials{}).Config()
	if err != nil {
		return errors.Join(err, on.Plain.Close(), on.TLS.Close(), on.Admin.Close())
	}
	pools, key := pool.NewSet(pool.Unlimited), pool.Key{}
	defer pools.Close(context.Background())
	roster := pool.Roster{Config: pool.Config{Limit: spec.Limit, H2C: spec.H2C, Timeout: spec.Timeout + time.Second}} // the gateway's ends first
	roster.Instances = []pool.Listed{{Endpoint: backend.Endpoint{Address: loopback(spec.Port)}, Ready: true}}
	pools.Follow(key, roster)

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	s := &sidecar{pool: pools.Get(key), digest: spec.KeyDigest, program: newProgram(spec, address), stopping: ctx.Done(), drained: make(chan struct{})}
	s.lastRequest.Store(&time.Time{})
	s.stuckUntil.Store(&time.Time{})

	var tasks sync.WaitGroup
	defer tasks.Wait()
	alive, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	tasks.Go(func() { s.program.watch(ctx) })
	tasks.Go(func() { s.program.notify(alive) })
	servers := map[net.Listener]*http.Server{
		socket.Listener(on.Plain):                        s.server(s.hasKey),
		mutual.Listener(socket.Listener(on.TLS), secure): s.server(func(*http.Request) bool { return true }),
		on.Admin: gateway.NewServer(s.admin()),
	}
	for listener, server := range servers {
		defer func() { _ = server.Close() }()
		tasks.Go(func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				fail(err)
			}
		})
	}

	<-ctx.Done()
	s.mu.Lock()
	s.draining = true
	s.mu.Unlock()
	s.program.update(func(n *Notice) { n.Ready = false })
	roster.Instances = nil
	pools.Follow(key, roster) // which cuts WebSockets after their time
	s.requests.Wait()
	close(s.drained)
	s.program.update(func(n *Notice) { n.Drained = true })
	// The end of a response may still be in a socket's buffer, which goes with the Pod. A gateway closes
	// its connection once it has read it.
	for began := time.Now(); time.Since(began) < spec.Timeout; time.Sleep(quiet / 10) {
		if s.connections.Load() == 0 && min(time.Since(began), time.Since(*s.lastRequest.Load())) >= quiet {
			break
		}
	}
	if err := context.Cause(ctx); errors.As(err, new(*net.OpError)) {
		return err
	}
	return nil
}

func (s *sidecar) server(fromGateway func(*http.Request) bool) *http.Server {
	server := gateway.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refusal := upstream.Stranger
		if fromGateway(r) {
			refusal = s.pass(w, r)
		}
		if refusal != "" {
			s.refuse(w, r, refusal)
		}
	}))
	server.MaxHeaderBytes *= 2 // the gateway has added to what it let in
	server.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: maxStreams, MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: maxStreams * streamWindow}
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			s.connections.Add(1)
		case http.StateHijacked, http.StateClosed:
			s.connections.Add(-1)
		}
	}
	return server
}

func loopback(port uint16) string { return "127.0.0.1:" + strconv.Itoa(int(port)) }

func (s *sidecar) refuse(w http.ResponseWriter, r *http.Request, refusal upstream.Refusal) {
	w.Header().Set(upstream.RefusalHeader, string(refusal))
	if r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close") // or the server would wait for a body that is held back
	}
	if refusal == upstream.Stranger {
		http.Error(w, "only Rouse's gateways may call an instance: use the service's URL", http.StatusForbidden)
		return
	}
	s.lastRequest.Store(new(time.Now()))
	http.Error(w, refusal.Error(), http.StatusServiceUnavailable)
}

func (s *sidecar) hasKey(r *http.Request) bool {
	// The digest is no secret, so the time that the comparison takes gives nothing away.
	return !s.program.spec.OnlyTLS && Digest(r.Header.Get(upstream.KeyHeader)) == s.digest
}

func (s *sidecar) pass(w http.ResponseWriter, r *http.Request) upstream.Refusal {
	delete(r.Header, upstream.KeyHeader)
	if !s.admit() {
		return upstream.Draining
	}
	defer s.requests.Done()
	if !s.program.ready.Load() || time.Now().Before(*s.stuckUntil.Load()) {
		return upstream.NotReady
	}
	if spec := &s.program.spec; spec.Calls && r.Header["Upgrade"] == nil {
		defer time.AfterFunc(max(spec.Timeout-stuckEarly, spec.Timeout/2), func() { s.stuckUntil.Store(new(time.Now().Add(stuckFor))) }).Stop()
	}
	refusal := gateway.Guard(w, r, s.pool)
	if refusal == upstream.NotReady {
		s.program.lost()
	}
	return refusal
}

func (s *sidecar) admit() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if !s.draining {
		s.requests.Add(1)
	}
	return !s.draining
}

// admin changes nothing, as anyone in the cluster can reach it.
func (s *sidecar) admin() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+ReadyPath, func(w http.ResponseWriter, _ *http.Request) {
		if !s.program.ready.Load() {
			http.Error(w, "the program is not ready", http.StatusServiceUnavailable)
		}
	})
	for name, relayed := range s.program.spec.Relayed {
		mux.HandleFunc("GET "+ProbePath+name, func(w http.ResponseWriter, r *http.Request) {
			if err := s.program.target().Check(r.Context(), relayed); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
			}
		})
	}
	mux.HandleFunc("GET "+DrainedPath, func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-s.stopping:
		case <-time.After(signalPatience):
			return
		}
		select {
		case <-s.drained:
		case <-r.Context().Done():
		}
	})
	return mux
}
