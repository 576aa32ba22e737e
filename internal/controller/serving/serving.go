// Package serving holds the controllers of Services, Configurations, Revisions, Routes,
// DomainMappings and HTTPTriggers. It also gives Brokers their hosts, when package triggers asks.
//
// A Revision has its pool before it is Ready, and a Route is in the gateway's table before it is
// Ready, so a client that has seen Ready is served.
package serving

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	networking "rouse.dev/rouse/api/networking/v1alpha1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/api/serving/v1beta1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/certs"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/image"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/settings"
	"rouse.dev/rouse/internal/workload"
)

// A Launcher starts a revision's instances, and follows the Secrets and ConfigMaps that they read.
type Launcher interface {
	backend.Launcher
	// Refresh says that one of those has changed.
	Refresh()
}

// Options connect the controllers to the rest of the platform.
type Options struct {
	Settings func() *settings.Settings
	Events   record.EventRecorder
	// Pin resolves an image's tag to "repository@digest".
	Pin func(ctx context.Context, ref string, access image.Access) (string, error)
	// Launch returns the launcher of a revision whose status pins its images.
	Launch func(revision *servingv1.Revision, sources workload.Sources, deadline func() time.Duration) Launcher
	Pools  *pool.Set
	Table  *gateway.Table
	// Certificates is nil if the gateway serves no HTTPS.
	Certificates *certs.Store
	// Ports returns the gateway's, for URLs.
	Ports func() (http, https int)

	// These are nil on one machine. PullSecrets returns the Docker configs that a revision may pull with.
	Gateways    Gateways
	PullSecrets func(context.Context, *servingv1.Revision) [][]byte
}

// Controllers are the serving controllers of one manager.
type Controllers struct {
	Options
	// BrokerChanged is called when a Broker's certificate has changed. The Brokers' controller sets it, before Restore.
	BrokerChanged func(client.ObjectKey)

	client client.Client
	// live reads past the cache. It is for the rare verdicts that a lagging cache would get wrong.
	live client.Reader

	revisions *revisionController
	routes    *routeController
	mappings  *mappingController
	paths     *pathController
	collector *collector
	restored  chan struct{}
	own       ownCertificates
}

// Kinds returns an empty object of each kind that the controllers keep in the cache.
func Kinds() []client.Object {
	return []client.Object{
		&servingv1.Service{}, &servingv1.Configuration{}, &servingv1.Revision{}, &servingv1.Route{},
		&v1beta1.DomainMapping{}, &networking.ClusterDomainClaim{}, &functions.HTTPTrigger{},
		&corev1.Service{}, &corev1.Secret{}, &corev1.ConfigMap{},
	}
}

// Setup adds the controllers to mgr. They do nothing until Restore has returned.
func Setup(ctx context.Context, mgr manager.Manager, options Options) (*Controllers, error) {
	c := &Controllers{Options: options, client: mgr.GetClient(), live: mgr.GetAPIReader(), restored: make(chan struct{})}
	if c.Gateways == nil {
		c.Gateways = inProcess{}
	}
	c.revisions, c.routes = newRevisionController(c), newRouteController(c)
	c.mappings, c.collector = &mappingController{Controllers: c}, &collector{Controllers: c}
	c.paths, c.own.byOwner = &pathController{Controllers: c}, map[string]ownCertificate{}
	err := errors.Join(
		addIndexes(ctx, mgr.GetFieldIndexer()),
		(&serviceController{c}).setup(mgr),
		(&configurationController{c}).setup(mgr),
		c.revisions.setup(mgr),
		c.routes.setup(mgr),
		c.mappings.setup(mgr),
		c.paths.setup(mgr),
		c.collector.setup(mgr),
	)
	if err != nil {
		return nil, fmt.Errorf("setting up the serving controllers: %w", err)
	}
	return c, nil
}

// Restore makes the pools and routes that the stored statuses describe, so that the gateway's first
// request after a restart is served. It writes nothing to the API. The manager's cache must have started.
func (c *Controllers) Restore(ctx context.Context) error {
	// The first read of a kind waits for its cache, which an instance's start must never do.
	for _, list := range []client.ObjectList{&corev1.SecretList{}, &corev1.ConfigMapList{}} {
		if err := c.client.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
	}
	// Where two objects want one host, it goes back to the one that had it.
	err := errors.Join(c.revisions.restore(ctx), c.routes.restore(ctx, true), c.mappings.restore(ctx, true), c.paths.restore(ctx, true), c.restoreBrokers(ctx),
		c.routes.restore(ctx, false), c.mappings.restore(ctx, false), c.paths.restore(ctx, false))
	if err != nil {
		return err
	}
	close(c.restored)
	return nil
}

// SettingsChanged applies the new settings to everything that is stored.
func (c *Controllers) SettingsChanged() {
	c.revisions.pins.retryAll() // a registry may be trusted now
	c.revisions.LookAtAll(c.client, &servingv1.RevisionList{})
	c.routes.LookAtAll(c.client, &servingv1.RouteList{})
	c.mappings.LookAtAll(c.client, &v1beta1.DomainMappingList{})
	c.paths.lookAtAll()
	c.collector.LookAtAll(c.client, &servingv1.ConfigurationList{})
}

// ImagesChanged makes the revisions that lack an image look again.
func (c *Controllers) ImagesChanged() { c.revisions.pins.retryAll() }

// ImagesInUse names every image that a revision has or may come to pin, and those of deleted
// revisions whose instances have yet to end.
func (c *Controllers) ImagesInUse(ctx context.Context) ([]string, error) {
	var revisions servingv1.RevisionList
	if err := c.client.List(ctx, &revisions, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	images := c.revisions.mountedImages()
	for i := range revisions.Items {
		images = append(images, imagesOf(&revisions.Items[i])...)
	}
	return images, nil
}
