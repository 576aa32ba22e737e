// Package apiserver is the Kubernetes API of a single machine: etcd, custom resources and the core
// kinds, served over TLS from inside the process.
//
// As on a cluster, a request passes three servers in turn: the aggregator, which answers discovery
// and OpenAPI for all of them, then the core kinds, then the custom resources.
package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiserver/pkg/admission"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"

	"rouse.dev/rouse/internal/apiserver/etcd"
	"rouse.dev/rouse/internal/apiserver/rbac"
	"rouse.dev/rouse/internal/disk"
	"rouse.dev/rouse/internal/pods"
	"rouse.dev/rouse/internal/token"
)

// ControllerUser is the name under which clients made from Server.Config act.
const ControllerUser = "system:rouse"

// stopGrace is how long Stop lets requests finish before it cuts their connections.
const stopGrace = 200 * time.Millisecond

// Options say what a Server serves, and where.
type Options struct {
	// Dir is the data folder, which the caller has locked. The server uses etcd, pki, audit and kubeconfig in it.
	Dir string
	// Disk, if not nil, says when the folder's disk is full.
	Disk *disk.Guard
	// Listener is a TCP listener. The server closes it, also when Start fails.
	Listener net.Listener
	// Names are what the server is called beside its own addresses. Clients are told the first.
	Names []string
	// Inside is the address at which instances reach it, if they do.
	Inside netip.Addr
	// Tokens signs and verifies those of service accounts. It may be nil if no client has one.
	Tokens *token.Issuer
	// Roles is a manifest of ClusterRoles and ClusterRoleBindings, which are installed beside the built-in ones.
	Roles []byte
	// CRDs are created, or brought up to date, before Start returns.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// Admission, if not nil, may change and refuse writes, those made by Start included. It is
	// given custom resources as *unstructured.Unstructured and core kinds as their core/v1 types.
	Admission admission.Interface
	// Handlers maps path prefixes to handlers, which are reached after authentication and
	// authorisation and have no limit on time or size. Their requests' contexts end at Stop.
	Handlers map[string]http.Handler
	// Pods is what the kind Pod shows. With nil there are none.
	Pods *pods.View
	// Version is Rouse's version, which /version reports after that of Kubernetes.
	Version string
}

func (o Options) keysDir() string { return filepath.Join(o.Dir, "pki") }

// Server is a running API.
type Server struct {
	config *rest.Config
	etcd   *etcd.Member
	errs   chan error

	accounts corelisters.ServiceAccountLister

	stop    context.CancelFunc // refuses new requests and ends the long-running ones
	cut     context.CancelFunc // closes every connection
	tasks   sync.WaitGroup
	stopped sync.Once
}

// Start returns once discovery and OpenAPI list the CRDs, their kinds take writes, the namespaces
// default and knative-serving exist, and the kubeconfig is written. ctx bounds the start only.
func Start(ctx context.Context, opts Options) (*Server, error) {
	s := &Server{errs: make(chan error, 1)}
	if err := s.start(ctx, opts); err != nil {
		s.Stop()
		_ = opts.Listener.Close() // Stop has closed it already if serving began.
		return nil, fmt.Errorf("starting the API: %w", err)
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, opts Options) error {
	var running, connected context.Context
	running, s.stop = context.WithCancel(context.Background())
	connected, s.cut = context.WithCancel(context.Background())
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	creds, err := newCredentials(opts)
	if err != nil {
		return err
	}
	s.config = creds.controllerConfig()
	if s.etcd, err = etcd.Start(ctx, filepath.Join(opts.Dir, "etcd"), opts.Disk); err != nil {
		return err
	}
	opts.Admission = withRoom(opts.Admission, s.etcd)
	opts.Listener = cuttingListener{opts.Listener, connected}
	door := &door{handlers: opts.Handlers, running: running, open: make(chan struct{})}
	servers, err := newChain(opts, creds, door, s.etcd)
	if err != nil {
		return err
	}

	s.accounts = servers.informers.Core().V1().ServiceAccounts().Lister()
	clusterRoles := servers.informers.Rbac().V1().ClusterRoles().Informer()
	aggregate := func(ctx context.Context) error {
		select {
		case <-door.open:
			return rbac.KeepAggregated(ctx, clusterRoles, servers.client.RbacV1().ClusterRoles())
		case <-ctx.Done():
			return nil
		}
	}
	for _, task := range []func(context.Context) error{s.etcd.Wait, servers.run, servers.registerGroups, aggregate} {
		s.tasks.Go(func() {
			if err := task(running); err != nil && running.Err() == nil {
				abort(err)
				select {
				case s.errs <- err:
				default:
				}
			}
		})
	}
	if err := bootstrap(ctx, s.config, servers, opts); err != nil {
		if cause := context.Cause(ctx); cause != nil && !errors.Is(err, cause) {
			return cause
		}
		return err
	}
	close(door.open)
	return creds.publish()
}

// Config returns a new client configuration for ControllerUser, with no rate limit.
func (s *Server) Config() *rest.Config { return rest.CopyConfig(s.config) }

// Account returns a service account from memory, or nil. The caller must not change it.
func (s *Server) Account(namespace, name string) *corev1.ServiceAccount {
	account, _ := s.accounts.ServiceAccounts(namespace).Get(name)
	return account
}

// Database returns what holds the objects until Stop.
func (s *Server) Database() *etcd.Member { return s.etcd }

// Err delivers the first failure that the server cannot recover from. The caller should then Stop it.
func (s *Server) Err() <-chan error { return s.errs }

// Stop ends watches and raw handlers' requests, gives other requests a moment to finish, and
// closes the database. It may be called more than once.
func (s *Server) Stop() {
	s.stopped.Do(func() {
		s.stop()
		timer := time.AfterFunc(stopGrace, s.cut)
		defer timer.Stop()
		s.tasks.Wait()
		s.cut()
		if s.etcd != nil {
			s.etcd.Stop()
		}
	})
}
