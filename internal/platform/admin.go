package platform

import (
	"io"
	"net/http"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"
	"k8s.io/client-go/rest"

	"rouse.dev/rouse/internal/dashboard"
	"rouse.dev/rouse/internal/disk"
	"rouse.dev/rouse/internal/observer"
	"rouse.dev/rouse/internal/telemetry"
)

// The request log is a file of requestLogMiB, and olderRequestLogs more.
const requestLogMiB, olderRequestLogs = 20, 9

// adminServer serves from before the start is complete.
func (p *Platform) adminServer() *http.Server {
	whenReady := func(serve http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if p.ready.Load() {
				serve(w, r)
			} else {
				http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
			}
		}
	}
	fine := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", fine)
	mux.Handle("GET /readyz", whenReady(fine))
	mux.Handle("GET /metrics", p.metrics.Handler())
	mux.Handle("/", whenReady(func(w http.ResponseWriter, r *http.Request) { p.dashboard.ServeHTTP(w, r) }))
	return &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
}

// openDashboard gives it no credentials: each viewer brings a token.
func (p *Platform) openDashboard() (err error) {
	p.dashboard, err = dashboard.New(dashboard.Options{API: rest.AnonymousClientConfig(p.api.Config())})
	return err
}

// observeGateway must come before the gateway is used.
func (p *Platform) observeGateway() {
	file := &lumberjack.Logger{Filename: p.dir.Path("requests", "requests.log"), MaxSize: requestLogMiB, MaxBackups: olderRequestLogs}
	p.observer = observer.New(spacedWriter{file, p.disk})
	p.gateway.WatchWith(p.observer)
	p.onClose(func() error {
		p.observer.Close()
		return file.Close()
	})
	p.metrics.AddGateway(p.gateway, p.observer.DroppedLines)
}

func (p *Platform) measureMachine() {
	p.metrics.AddRevisions(p.pools)
	p.metrics.AddMachine(telemetry.Machine{
		Version: p.options.Version, Pools: p.pools, SleepBudget: p.options.SleepMemory, SleepUsed: p.backend.SleepMemory,
		DiskFree: func() int64 { return disk.Measure(p.dir.Path()).Free },
	})
}
