package replica_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/hub"
	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/mutual"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/replica"
	"rouse.dev/rouse/internal/scale"
	"rouse.dev/rouse/internal/sidecar"
	"rouse.dev/rouse/internal/testenv"
	"rouse.dev/rouse/internal/upstream"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const host = "shop.example.org"

var revision = pool.Key{Namespace: "default", Name: "shop-00001"}

// A rig is a controller's pool and hub, two gateways, and instances with real sidecars, all on loopback.
// It is its own launcher.
type rig struct {
	*testing.T
	config       pool.Config
	handler      http.HandlerFunc
	hub          *hub.Hub
	pools        *pool.Set
	pool         *pool.Pool
	controller   string
	identity     *tls.Config
	gateways     []*running
	client       *http.Client
	deliveryPort int
	// away ends the links, and keeps new ones from being made.
	away context.CancelFunc

	mu        sync.Mutex
	instances []*instance
}

type running struct {
	address, http, local string
	// stop is SIGTERM, and returns when the gateway has ended.
	stop func()
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) listen(address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	r.must(err)
	return listener
}

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	testenv.Eventually(r, func() error {
		if !holds() {
			return errors.New("waiting for " + what)
		}
		return nil
	})
}

func scaling(least, most int) scale.Settings {
	return scale.Settings{Metric: scale.Concurrency, Target: 70, StableWindow: time.Hour, PanicWindow: time.Minute, PanicThreshold: 2, UpRate: 1000, DownRate: 2, Min: least, Max: most}
}

// overTLS, in the name of a test, has its sidecars take nothing but TLS.
const overTLS = "+TLS"

func onBothProtocols(t *testing.T, test func(t *testing.T, h2c bool)) {
	onProtocols(t, map[string]bool{"http1": false, "h2c": true}, test)
}

func onBothProtocolsAndTLS(t *testing.T, test func(t *testing.T, h2c bool)) {
	onProtocols(t, map[string]bool{"http1": false, "h2c": true, "http1" + overTLS: false, "h2c" + overTLS: true}, test)
}

func onProtocols(t *testing.T, protocols map[string]bool, test func(t *testing.T, h2c bool)) {
	t.Parallel()
	for name, h2c := range protocols {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, h2c)
		})
	}
}

func newRig(t *testing.T, config pool.Config, handler http.HandlerFunc) *rig {
	config.Reachable, config.Proven, config.Timeout = true, true, time.Minute
	r := &rig{T: t, config: config, handler: handler, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}}
	identity, err := link.TLS([]byte("secret"))
	r.must(err)
	pools := pool.NewSet(pool.Unlimited)
	r.hub = hub.New(pools)
	r.pool = pools.Add(revision, r, config, func() { r.hub.RevisionChanged(revision) })
	targets := []gateway.Target{{Revision: revision, Percent: 100}}
	r.hub.SetHosts("shop", []gateway.Host{{Name: host, Targets: targets}, {Name: gateway.InternalHost("shop", "default"), Internal: true, Targets: targets}}, nil, nil)

	r.controller, r.identity, r.pools = "127.0.0.2:0", identity, pools
	r.serveLinks()
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		r.list()
		for _, g := range r.gateways {
			g.stop()
		}
		r.away()
		pools.Close(context.Background())
	})
	port, deliveryPort := "0", "0"
	for i := range 2 {
		address := fmt.Sprintf("127.0.%d.%d", 1+rigs.Add(1)%250, 2+i)
		free := func() net.Listener { return r.listen(address + ":0") }
		options := replica.Options{Address: address, Controller: r.controller, Identity: func() (*tls.Config, error) { return identity, nil }, Peers: r.listen(address + ":" + port), Propagation: 200 * time.Millisecond}
		options.HTTP, options.HTTPS, options.Local, options.Admin = free(), free(), free(), free()
		options.Deliveries = r.listen(address + ":" + deliveryPort)
		r.deliveryPort = options.Deliveries.Addr().(*net.TCPAddr).Port
		deliveryPort = strconv.Itoa(r.deliveryPort)
		_, port, _ = net.SplitHostPort(options.Peers.Addr().String())
		ctx, cancel := context.WithCancel(context.Background())
		var run sync.WaitGroup
		run.Go(func() {
			if err := replica.Run(ctx, options); err != nil {
				t.Error(err)
			}
		})
		r.gateways = append(r.gateways, &running{address, options.HTTP.Addr().String(), options.Local.Addr().String(), func() {
			cancel()
			run.Wait()
		}})
	}
	r.list(r.gateways...)
	r.await("the least instances", func() bool { return r.pool.Status().Ready >= config.Scale.Min })
	r.must(r.hub.Await(t.Context()))
	return r
}

var rigs atomic.Int32

func (r *rig) serveLinks() {
	present, away := context.WithCancel(context.Background())
	listener, server := r.listen(r.controller), &http.Server{Handler: r.hub, BaseContext: func(net.Listener) context.Context { return present }}
	go func() { _ = server.Serve(tls.NewListener(listener, r.identity)) }()
	r.controller, r.away = listener.Addr().String(), func() {
		_ = server.Close()
		away()
	}
}

// list says which gateways are ready.
func (r *rig) list(gateways ...*running) {
	var addresses []string
	for _, g := range gateways {
		addresses = append(addresses, g.address)
	}
	r.hub.ChangeCluster(func(c *link.Cluster) { c.Gateways = addresses })
}

// post sends a request that net/http will not repeat.
func (r *rig) post(via *running, path string, body io.Reader) (string, error) {
	request, err := http.NewRequest(http.MethodPost, "http://"+via.http+path, io.NopCloser(body))
	if err != nil {
		return "", err
	}
	request.Host = host
	response, err := r.client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", response.Status, text)
	}
	return string(text), err
}

func (r *rig) expect(via *running, path, body, want string) {
	r.Helper()
	if got, err := r.post(via, path, strings.NewReader(body)); err != nil || got != want {
		r.Errorf("POST %s: got %.80q with error %v, want %.80q", path, got, err, want)
	}
}

// An instance tells its pool of nothing but its first readiness, as if the controller were slow.
type instance struct {
	program *http.Server
	// reach tells the pool at which of the two the gateways find it.
	reach         func(backend.Endpoint)
	plain, secure backend.Endpoint
	// terminate is the sidecar's SIGTERM.
	terminate context.CancelFunc
	ended     sync.WaitGroup
	running   atomic.Int32
	most      atomic.Int32
}

func (r *rig) KeepWarm(bool) {}

func (r *rig) Start(_ bool, report func(backend.State)) backend.Instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := &instance{}
	r.instances = append(r.instances, i)
	name, listener := strconv.Itoa(len(r.instances)), r.listen("127.0.0.1:0")
	on := sidecar.Listeners{Plain: r.listen("127.0.0.1:0"), TLS: r.listen("127.0.0.1:0"), Admin: r.listen("127.0.0.1:0")}
	i.plain = backend.Endpoint{Name: name, Address: on.Plain.Addr().String(), Key: "key" + name}
	i.secure = backend.Endpoint{Name: name, Address: on.TLS.Addr().String(), Key: upstream.TLSKey("secret" + name)}
	i.reach = func(at backend.Endpoint) { report(backend.State{Phase: backend.Ready, Endpoint: at}) }
	i.program = gateway.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if now := i.running.Add(1); now > i.most.Load() {
			i.most.Store(now)
		}
		defer i.running.Add(-1)
		r.handler(w, req)
	}))
	i.program.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerConnection: 64 << 20}
	var first sync.Once
	onlyTLS := strings.Contains(r.Name(), overTLS)
	notices, controller := r.listen("127.0.0.1:0"), &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		first.Do(func() {
			if onlyTLS {
				i.reach(i.secure)
			} else {
				i.reach(i.plain)
			}
		})
	})}
	spec := sidecar.Spec{
		Port: uint16(listener.Addr().(*net.TCPAddr).Port), H2C: r.config.H2C, Limit: r.config.Limit, Timeout: cmp.Or(r.config.CallTimeout, time.Minute), Calls: r.config.CallTimeout > 0,
		KeyDigest: sidecar.Digest("key" + name), Notify: "http://" + notices.Addr().String(),
		TLS: new(mutual.ForSidecar("secret" + name)), OnlyTLS: onlyTLS,
	}
	var ctx context.Context
	ctx, i.terminate = context.WithCancel(context.Background())
	i.ended.Go(func() { _ = controller.Serve(notices) })
	i.ended.Go(func() { _ = i.program.Serve(listener) })
	i.ended.Go(func() {
		if err := sidecar.Run(ctx, spec, "127.0.0.1", on); err != nil {
			r.Error(err)
		}
		_, _ = i.program.Close(), controller.Close()
	})
	return i
}

func (r *rig) started() []*instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append([]*instance{}, r.instances...)
}

func (*instance) Dial(context.Context) (net.Conn, error) { return nil, errors.ErrUnsupported }

func (i *instance) Stop(context.Context) {
	i.terminate()
	i.ended.Wait()
}
