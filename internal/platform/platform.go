// Package platform wires the parts of Rouse together, and does nothing else.
package platform

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/record"

	"rouse.dev/rouse/internal/apiserver"
	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/toolchain"
	"rouse.dev/rouse/internal/certs"
	"rouse.dev/rouse/internal/controller/config"
	"rouse.dev/rouse/internal/controller/serving"
	"rouse.dev/rouse/internal/datadir"
	"rouse.dev/rouse/internal/disk"
	"rouse.dev/rouse/internal/footprint"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/image"
	"rouse.dev/rouse/internal/logs"
	"rouse.dev/rouse/internal/observer"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/settings"
	"rouse.dev/rouse/internal/telemetry"
	"rouse.dev/rouse/internal/token"
)

// At a stop, requests get requestGrace to finish, triggers' calls deliveryGrace, and then programs get
// programGrace after SIGTERM. Together they stay within the 90 seconds that systemd allows.
const (
	requestGrace  = 60 * time.Second
	deliveryGrace = 10 * time.Second
	programGrace  = 10 * time.Second
)

var errNotReady = errors.New("the server is starting or stopping; try again in a moment")

// Options describe a platform on one machine.
type Options struct {
	Data             string
	HTTP, API, Admin string
	// APINames are the names by which other machines reach the API.
	APINames []string
	// HTTPS is empty for none. ACME is nil unless certificates are to be ordered.
	HTTPS string
	ACME  *certs.ACME
	// Proxies are believed about whom they forward for.
	Proxies []netip.Prefix
	Budget  pool.Room
	// SleepMemory bounds what revisions at zero hold, in bytes.
	SleepMemory int64

	Domain    string
	Subnet    netip.Prefix
	HostPorts []uint16
	Version   string
	Isolation Isolation
	// OCIRuntimes has the program for each runtimeClassName.
	OCIRuntimes map[string]string
	// RuntimeImages has functions use images even where the machine has a toolchain.
	RuntimeImages bool
}

// A Platform is a running server.
type Platform struct {
	// The addresses that were bound, and the path of the kubeconfig.
	HTTP, HTTPS, API, Admin, Kubeconfig string

	options  Options
	settings *config.Live
	dir      *datadir.Dir
	disk     *disk.Guard
	images   *image.Store
	logs     *logs.Store
	backend  runner
	api      *apiserver.Server
	pools    *pool.Set
	table    gateway.Table
	gateway  *gateway.Gateway
	certs    *certs.Store
	ports    []uint16             // of HTTP, and of HTTPS if it is on
	events   record.EventRecorder // set before there is any instance

	metrics   *telemetry.Metrics
	observer  *observer.Observer
	dashboard http.Handler // set before ready

	tokens    *token.Issuer
	insideAPI netip.Addr // where instances reach the API, if they do

	storage *embedded.Server
	backlog *backlog.Store
	routes  *http.ServeMux // of the API port

	artifacts  *build.Store
	toolchains *toolchain.Finder
	containers bool // or else plain processes

	serving atomic.Pointer[serving.Controllers]
	ready   atomic.Bool
	failed  chan error
	stops   []func(hurry context.Context) error // in the order of starting
}

// Start returns once the API takes Services and the gateway serves those that were stored. ctx
// bounds the start only.
func Start(ctx context.Context, options Options) (*Platform, error) {
	defer footprint.Hurry()() // clients wait while every stored object is decoded
	p := &Platform{options: options, containers: options.Isolation != Processes, settings: config.New(settings.Default(options.Domain)), metrics: telemetry.New(), failed: make(chan error, 1)}
	if err := p.start(ctx); err != nil {
		return nil, errors.Join(p.disk.Explain(err), p.Stop(context.Background()))
	}
	return p, nil
}

func (p *Platform) start(ctx context.Context) (err error) {
	if err := settings.CheckDomain(p.options.Domain); err != nil {
		return fmt.Errorf("--domain: %w", err)
	}
	if p.dir, err = datadir.Open(p.options.Data); err != nil {
		return err
	}
	p.onClose(p.dir.Close)
	p.disk = disk.Open(p.dir.Path())
	if err := p.dir.BeginRun(func() error { return build.DropCaches(p.dir.Path("functions")) }); err != nil {
		return err
	}
	p.onClose(func() error {
		if err != nil || disk.SyncTree(p.dir.Path()) != nil { // a start that fails has not cleaned up after the last
			return nil
		}
		return p.dir.EndRun()
	})
	p.Kubeconfig = datadir.Kubeconfig(p.dir.Path())

	// The ports are bound first. Clients that come early then wait, and are not refused.
	var public, secure, api, admin net.Listener
	if public, p.HTTP, err = p.listen("--http", p.options.HTTP); err != nil {
		return err
	}
	if p.ports = []uint16{portOf(public)}; p.options.HTTPS != "" {
		if secure, p.HTTPS, err = p.listen("--https", p.options.HTTPS); err != nil {
			return err
		}
		p.ports = append(p.ports, portOf(secure))
	}
	if api, p.API, err = p.listen("--api", p.options.API); err != nil {
		return err
	}
	if admin, p.Admin, err = p.listen("--admin", p.options.Admin); err != nil {
		return err
	}
	p.serve(p.adminServer(), 0, admin)

	p.pools = pool.NewSet(p.options.Budget)
	closePools := func(hurry context.Context) error {
		grace, cancel := context.WithTimeout(hurry, programGrace)
		defer cancel()
		p.pools.Close(grace)
		return nil
	}
	p.onStop(closePools) // for a start that fails before there are instances
	p.gateway = gateway.New(&p.table, p.pools, p.options.Proxies...)
	p.observeGateway()
	p.openBacklog()
	if err := errors.Join(p.openCertificates(), p.openBackend()); err != nil {
		return err
	}
	p.images.Disk, p.artifacts.Disk, p.logs.Disk = p.disk, p.disk, p.disk
	if err := p.startAPI(ctx, api); err != nil {
		return err
	}
	p.onStop(closePools)
	if err := p.startControllers(ctx); err != nil {
		return err
	}
	if err := p.openDashboard(); err != nil {
		return err
	}
	p.measureMachine()
	p.serveGateway(public, secure)
	p.ready.Store(true)
	p.trimMemory()
	return nil
}

func (p *Platform) trimMemory() {
	ctx, stop := context.WithCancel(context.Background())
	var trimming sync.WaitGroup
	file, steady := p.api.Database().File()
	trimming.Go(func() { footprint.Trim(ctx, file, steady) })
	p.cleanup(func() {
		stop()
		trimming.Wait()
	})
}

// Wait returns nil when ctx ends, or the failure of a part that the platform cannot do without.
func (p *Platform) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-p.failed:
		return err
	case err := <-p.api.Err():
		return err
	}
}

func (p *Platform) fail(err error) {
	select {
	case p.failed <- err:
	default:
	}
}

// Stop lets requests finish, ends the instances and removes all that they had. Once hurry ends it
// waits for neither requests nor programs, but still cleans up.
func (p *Platform) Stop(hurry context.Context) (err error) {
	p.ready.Store(false)
	for _, stop := range slices.Backward(p.stops) {
		err = errors.Join(err, stop(hurry))
	}
	p.stops = nil
	return err
}

func (p *Platform) onStop(stop func(hurry context.Context) error) { p.stops = append(p.stops, stop) }

func (p *Platform) onClose(closer func() error) {
	p.onStop(func(context.Context) error { return closer() })
}

// cleanup is onClose for what cannot fail.
func (p *Platform) cleanup(do func()) {
	p.onClose(func() error {
		do()
		return nil
	})
}
