// Package ingress keeps what a cluster's other parts need for each public host: an Ingress or an
// HTTPRoute for a proxy in front of the gateways, and a Certificate for cert-manager. They are named
// after the host and live in the settings' namespace, beside the gateways' Service.
package ingress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"rouse.dev/rouse/internal/certs"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/settings"
)

// Options connect the controller to the rest of the platform.
type Options struct {
	Settings     func() *settings.Settings
	Certificates *certs.Store
	Table        *gateway.Table
	Pools        *pool.Set
	// OrderChanged says that Ordered may differ for one of an owner's hosts.
	OrderChanged func(owner string)
	// Challenges gets all answers to HTTP-01 challenges, by host and token, whenever they change.
	Challenges func(map[string]string)
	// Open is closed when SetHosts has been told every host.
	Open <-chan struct{}
}

// A Controller is that of one manager. Its maps are bounded by the public hosts.
type Controller struct {
	Options
	client  client.Client
	cache   cache.Cache // of the settings' namespace
	trigger loop.Trigger

	watching sync.Mutex
	watched  map[schema.GroupVersionKind]bool

	mu       sync.Mutex
	hosts    map[string]host
	owners   map[string][]string
	failures map[string]string // why a host's certificate is not issued
}

type host struct {
	owner string
	// secure says that it may have a certificate, and brought that the certificate is its owner's.
	secure, brought bool
}

// Setup adds the controller to mgr.
func Setup(mgr manager.Manager, options Options) (*Controller, error) {
	own, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultNamespaces: map[string]cache.Config{settings.Namespace: {}}, DefaultTransform: cache.TransformStripManagedFields(),
	})
	if err != nil {
		return nil, err
	}
	c := &Controller{
		Options: options, client: mgr.GetClient(), cache: own, watched: map[schema.GroupVersionKind]bool{},
		hosts: map[string]host{}, owners: map[string][]string{}, failures: map[string]string{},
	}
	worker, err := controller.New("ingress", mgr, controller.Options{Reconciler: loop.After(c.Open, c.reconcile), MaxConcurrentReconciles: 2})
	if err != nil {
		return nil, err
	}
	return c, errors.Join(mgr.Add(manager.RunnableFunc(own.Start)), worker.Watch(source.Func(func(ctx context.Context, queue loop.Queue) error {
		_ = c.trigger.Start(ctx, queue) // it never fails
		c.trigger.LookAgain(client.ObjectKey{}, 0)
		c.LookAtAll()
		return nil
	})))
}

// SetHosts replaces an owner's hosts, as serving.Gateways has it.
func (c *Controller) SetHosts(owner string, hosts []gateway.Host, secure []string, own *tls.Certificate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range c.owners[owner] {
		if c.hosts[name].owner == owner {
			delete(c.hosts, name)
		}
		c.look(name)
	}
	delete(c.owners, owner)
	for _, h := range hosts {
		if !h.Internal {
			c.hosts[h.Name] = host{owner: owner, secure: slices.Contains(secure, h.Name), brought: own != nil}
			c.owners[owner] = append(c.owners[owner], h.Name)
			c.look(h.Name)
		}
	}
}

func (c *Controller) look(name string) { c.trigger.LookAgain(client.ObjectKey{Name: name}, 0) }

// LookAtAll is for a change of the settings or of the shared certificates.
func (c *Controller) LookAtAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.hosts {
		c.look(name)
	}
}

// Ordered reports whether a host that lacks a certificate gets one from cert-manager, and why it has not.
func (c *Controller) Ordered(name string) (bool, error) {
	issuer := c.Settings().Cluster.Issuer
	c.mu.Lock()
	defer c.mu.Unlock()
	if h := c.hosts[name]; issuer.Name == "" || !h.secure || h.brought {
		return false, nil
	}
	if cause := c.failures[name]; cause != "" {
		return true, fmt.Errorf("no certificate is issued for %[1]s (%[2]s): see `kubectl -n %[3]s describe certificate %[1]s`", name, cause, settings.Namespace)
	}
	return true, nil
}

// reconcile takes the empty name for the start and for each hour, when it looks for what earlier
// settings and hosts have left.
func (c *Controller) reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if req.Name == "" {
		var err error
		for _, kind := range []schema.GroupVersionKind{ingressKind, routeKind, certificateKind} {
			if failure := c.watch(ctx, kind); !errors.Is(failure, errNoKind) {
				err = errors.Join(err, failure)
			}
		}
		return reconcile.Result{RequeueAfter: time.Hour}, errors.Join(err, c.dropExpired(ctx))
	}
	c.mu.Lock()
	h, public := c.hosts[req.Name]
	c.mu.Unlock()
	var ingress, route object
	if cluster := c.Settings().Cluster; public {
		port := httpPort
		if c.speaksH2C(req.Name) {
			port = h2cPort
		}
		if cluster.IngressClass != "" {
			ingress = ingressFor(req.Name, cluster.IngressClass, port, c.Certificates.Serving(req.Name) != nil)
		}
		if cluster.Parent.Name != "" {
			route = routeFor(req.Name, cluster.Parent.Namespace, cluster.Parent.Name, port)
		}
	}
	stored, ingressErr := c.keep(ctx, ingressKind, req.Name, ingress)
	if ingressErr == nil && stored != nil {
		ingressErr = c.copyCertificate(ctx, stored)
	}
	_, routeErr := c.keep(ctx, routeKind, req.Name, route)
	return reconcile.Result{}, errors.Join(ingressErr, routeErr, c.order(ctx, req.Name, h))
}

// speaksH2C reports whether the proxy must keep to HTTP/2, as gRPC needs. That would end WebSockets,
// so it is not the rule.
func (c *Controller) speaksH2C(name string) bool {
	targets := c.Table.Targets(name)
	return len(targets) > 0 && !slices.ContainsFunc(targets, func(t gateway.Target) bool {
		p := c.Pools.Get(t.Revision)
		return p == nil || !p.Config().H2C
	})
}

func (c *Controller) hasSecret(ctx context.Context, name string) bool {
	secret, _ := loop.Find[corev1.Secret](ctx, c.client, settings.Namespace, name)
	return secret != nil
}
