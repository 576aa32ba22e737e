// Package member runs one of the NATS servers that hold a cluster's backlog. They and their clients know
// each other by mutual TLS, from one key.
package member

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/link"
)

// keyCheck is how often the key's file is read.
const keyCheck = time.Second

// Options describe a server.
type Options struct {
	// Name must stay with the folder Data.
	Name, Data, KeyFile string
	// Members are the hosts of all servers, with this one's.
	Members []string
	// Host is empty for all addresses. RoutePort is the same at every server.
	Host                  string
	ClientPort, RoutePort int
	// Admin serves the probes, and is closed at the end.
	Admin net.Listener
}

type member struct {
	Options
	running atomic.Pointer[server.Server]
	// caughtUp is set once the server has had all that the others have.
	caughtUp atomic.Bool
}

// Run serves until ctx ends. A new key restarts the server, which cuts off all who have the old one.
func Run(ctx context.Context, options Options) error {
	m := &member{Options: options}
	admin := &http.Server{Handler: m.probes(), ReadHeaderTimeout: 10 * time.Second}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer func() { _ = admin.Close() }()
	serving.Go(func() { _ = admin.Serve(m.Admin) })
	dir, err := m.folder()
	for err == nil && ctx.Err() == nil {
		err = m.serve(ctx, dir)
	}
	return err
}

// folder is named for the number of servers. One that joins a cluster deletes the streams that it had alone,
// and one that leaves may lack what the others acknowledged.
func (m *member) folder() (string, error) {
	dir := filepath.Join(m.Data, "one-of-"+strconv.Itoa(len(m.Members)))
	others, err := filepath.Glob(filepath.Join(m.Data, "one-of-*"))
	for _, other := range others {
		if other != dir {
			return "", fmt.Errorf("the volume has the folder %s, and events would be lost with %d servers: go back to that number", filepath.Base(other), len(m.Members))
		}
	}
	return dir, err
}

func (m *member) serve(ctx context.Context, dir string) error {
	key, err := os.ReadFile(m.KeyFile)
	if err != nil {
		return err
	}
	options, err := m.serverOptions(dir, key)
	if err != nil {
		return err
	}
	s, err := embedded.Start(options)
	if err != nil {
		return err
	}
	slog.Info("serving", "servers", len(m.Members))
	m.running.Store(s)
	ctx, restart := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer restart()
	watching.Go(func() {
		embedded.AwaitRestart(ctx, s)
		restart()
	})
	for stays := true; stays; {
		select {
		case <-time.After(keyCheck):
			now, err := os.ReadFile(m.KeyFile)
			stays = err != nil || bytes.Equal(now, key)
		case <-ctx.Done():
			stays = false
		}
	}
	m.running.Store(nil)
	m.caughtUp.Store(false)
	s.LameDuckShutdown() // which hands over what it leads, so that no election is waited for
	s.WaitForShutdown()
	return nil
}

func (m *member) serverOptions(dir string, key []byte) (*server.Options, error) {
	identity, err := link.TLS(key)
	if err != nil {
		return nil, err
	}
	const handshakeSeconds = 5
	o := embedded.Options(dir)
	o.ServerName, o.Host, o.Port = m.Name, m.Host, m.ClientPort
	o.TLSConfig, o.TLSVerify, o.TLSTimeout = identity, true, handshakeSeconds
	o.LameDuckGracePeriod, o.LameDuckDuration = 100*time.Millisecond, 200*time.Millisecond
	if len(m.Members) > 1 {
		o.Cluster = server.ClusterOpts{
			Name: "rouse", Host: m.Host, Port: m.RoutePort, TLSConfig: identity.Clone(), TLSTimeout: handshakeSeconds,
			NoAdvertise:  true,           // clients come through the Service, which has only those that are ready
			PingInterval: link.Heartbeat, // the route of a lost node must go before its successor's is taken
			MaxPingsOut:  int(link.Silence / link.Heartbeat),
		}
		for _, host := range m.Members {
			o.Routes = append(o.Routes, &url.URL{Scheme: "nats-route", Host: net.JoinHostPort(host, strconv.Itoa(m.RoutePort))})
		}
	}
	return o, nil
}

func (m *member) probes() http.Handler {
	answer := func(w http.ResponseWriter, trouble string) {
		if trouble != "" {
			http.Error(w, trouble, http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	}
	mux := http.NewServeMux()
	// Reading the streams may take long, and is no failure. JetStream turns itself off when the disk is full.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		var trouble string
		if s := m.running.Load(); s != nil {
			trouble = s.Healthz(&server.HealthzOptions{JSEnabledOnly: true}).Error
		}
		answer(w, trouble)
	})
	// A rollout so waits until a server has caught up, and a later election takes none out of the Service.
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		trouble := "starting or stopping"
		if s := m.running.Load(); s != nil {
			if trouble = s.Healthz(&server.HealthzOptions{JSEnabledOnly: m.caughtUp.Load()}).Error; trouble == "" {
				m.caughtUp.Store(true)
			}
		}
		answer(w, trouble)
	})
	return mux
}
