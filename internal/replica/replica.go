// Package replica is one of a cluster's gateways: the same gateway as on one machine, with a table and
// pools that follow the controller's.
package replica

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/backlog/remote"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/intake"
	"rouse.dev/rouse/internal/observer"
)

const (
	// unlistPatience bounds the wait for a controller that may be away.
	unlistPatience = time.Minute
	// lastRequests is how long requests may take at a stop. It is the longest timeout that the default settings allow.
	lastRequests = 10 * time.Minute
	// lastTunnels is how long WebSockets get after them.
	lastTunnels = time.Minute
)

// Options describe a gateway. Its listeners are closed when it stops.
type Options struct {
	// Address is that of its Pod, by which the controller and the other gateways know it.
	Address string
	// Controller is HOST:PORT of any of the controller's replicas.
	Controller string
	// Identity returns the link's. It is asked at each dial, so that a new key reaches a running gateway.
	Identity func() (*tls.Config, error)
	// Local takes the calls from inside the cluster. Peers and Deliveries have the same ports at every gateway.
	HTTP, HTTPS, Local, Peers, Deliveries, Admin net.Listener
	// RequestLog gets its lines, once the settings ask for it.
	RequestLog io.Writer
	// Propagation is how long proxies and load balancers may still send to a gateway that is no longer listed.
	Propagation time.Duration
}

type replica struct {
	Options
	state    *state
	gateway  *gateway.Gateway
	stopping atomic.Bool
}

// Run serves until ctx ends, and then for as long as requests may still come or be under way.
func Run(ctx context.Context, options Options) error {
	identity, err := options.Identity()
	if err != nil {
		return err
	}
	watcher := observer.New(options.RequestLog)
	defer watcher.Close()
	state, err := newState(watcher)
	if err != nil {
		return err
	}
	defer state.certs.Close()
	r := &replica{Options: options, state: state, gateway: gateway.NewTrusting(&state.table, state.pools, state.isProxy)}
	r.gateway.WatchWith(watcher)
	peers := newPeers(r.Address, r.Peers.Addr().(*net.TCPAddr).Port, identity, state)
	defer peers.close()
	state.pools.BorrowFrom(peers)
	store := backlog.New(remote.Dialer(state.storage))
	defer store.Close()
	r.gateway.StoreIn(intake.New(store))

	var tasks sync.WaitGroup
	defer tasks.Wait()
	linked, unlink := context.WithCancel(context.WithoutCancel(ctx))
	defer unlink()
	tasks.Go(func() { r.keepLink(linked) })

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	serve := func(server *http.Server, listener net.Listener) {
		tasks.Go(func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				fail(listenError{err})
			}
		})
	}
	public, local := gateway.NewServer(r.clients(r.servePublic)), gateway.NewServer(r.clients(r.gateway.Internal().ByAddress(r.identify).ServeHTTP))
	public.TLSConfig = state.certs.TLSConfig()
	deliveries := r.deliveries()
	admin, lending := &http.Server{Handler: r.admin(), ReadHeaderTimeout: 10 * time.Second}, peers.server()
	defer func() { _, _ = admin.Close(), lending.Close() }()
	serve(admin, r.Admin)
	// Until the first update every host would be unknown, so early clients wait in the listeners' queues.
	if state.await(ctx, func() bool { return state.whole }) {
		known := state.storage()
		tasks.Go(func() { r.followStorage(linked, store, known) })
		serve(lending, tls.NewListener(r.Peers, lending.TLSConfig))
		serve(public, r.HTTP)
		serve(public, tls.NewListener(r.HTTPS, state.certs.TLSConfig()))
		serve(local, r.Local)
		serve(deliveries, tls.NewListener(r.Deliveries, deliveries.TLSConfig.Clone()))
		<-ctx.Done()
		r.leave()
	}
	r.finish(public, local, deliveries)
	failure, _ := errors.AsType[listenError](context.Cause(ctx))
	return failure.error
}

type listenError struct{ error }

// leave returns when nothing sends new connections here any more.
func (r *replica) leave() {
	r.stopping.Store(true)
	ctx, cancel := context.WithTimeout(context.Background(), unlistPatience)
	defer cancel()
	r.state.await(ctx, func() bool {
		return !slices.Contains(r.state.cluster.Gateways, r.Address) && !slices.Contains(r.state.cluster.Listed, r.Address)
	})
	time.Sleep(r.Propagation)
}

func (r *replica) finish(servers ...*http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), lastRequests)
	defer cancel()
	var closing sync.WaitGroup
	for _, server := range servers {
		closing.Go(func() {
			if server.Shutdown(ctx) != nil {
				_ = server.Close()
			}
		})
	}
	closing.Wait()
	// A server does not wait for upgraded connections, nor for the slots that have been lent.
	ctx, cancel = context.WithTimeout(ctx, lastTunnels)
	defer cancel()
	for r.state.pools.Busy() && ctx.Err() == nil {
		time.Sleep(50 * time.Millisecond)
	}
	r.state.pools.Close(ctx)
}
