// Package triggers holds the controllers that give the delivery engine its feeds: one for each kind of
// trigger, one for Brokers and one for asynchronous calls. It also removes what is stored for objects that
// are gone, so none of them needs a finalizer.
package triggers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/controller/serving"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/settings"
	"rouse.dev/rouse/internal/trigger/kinds"
)

// statusPace is the least time between two writes of a trigger's lag or last error.
const statusPace = 2 * time.Second

// Options connect the controllers to the rest of the platform.
type Options struct {
	Settings func() *settings.Settings
	Serving  *serving.Controllers
	// Gateway reaches a gateway's handler for deliveries.
	Gateway http.RoundTripper
	// Outside is as for delivery.Options.
	Outside *net.Dialer
	Store   *backlog.Store
	// Used reports whether anything may have been stored. Until then the storage is not started for a sweep.
	Used func() bool
}

// Controllers are those of one manager.
type Controllers struct {
	Options
	// Engine is the caller's to stop.
	Engine *delivery.Engine

	client  client.Client
	live    client.Reader
	open    chan struct{}
	kinds   map[string]*kindController // by the kind in lower case
	brokers *brokerController
	async   *asyncController
	sweeper *sweeper
}

// Kinds returns an empty object of each kind that the controllers add to the cache.
func Kinds() []client.Object {
	objects := []client.Object{&eventingv1.Broker{}}
	for _, kind := range kinds.All {
		objects = append(objects, kind.Object)
	}
	return objects
}

// Setup adds the controllers to mgr. They do nothing until Open.
func Setup(mgr manager.Manager, options Options) (*Controllers, error) {
	c := &Controllers{Options: options, client: mgr.GetClient(), live: mgr.GetAPIReader(), open: make(chan struct{}), kinds: map[string]*kindController{}}
	c.Engine = delivery.New(delivery.Options{Gateway: c.Gateway, Serves: c.serves, Outside: c.Outside, Store: c.Store, Changed: c.changed})
	c.brokers, c.async, c.sweeper = &brokerController{Controllers: c}, newAsyncController(c), newSweeper(c)
	err := errors.Join(c.brokers.setup(mgr), c.async.setup(mgr), c.sweeper.setup(mgr))
	for _, kind := range kinds.All {
		err = errors.Join(err, setupKind(mgr, c, kind))
	}
	if err != nil {
		return nil, fmt.Errorf("setting up the controllers of triggers: %w", err)
	}
	return c, nil
}

// Open must come after the gateway's table has been restored.
func (c *Controllers) Open() { close(c.open) }

// SettingsChanged gives public Brokers their new hosts.
func (c *Controllers) SettingsChanged() { c.brokers.LookAtAll(c.client, &eventingv1.BrokerList{}) }

func (c *Controllers) changed(owner delivery.Owner, urgent bool) {
	after := statusPace
	if urgent {
		after = 0
	}
	key := client.ObjectKey{Namespace: owner.Namespace, Name: owner.Name}
	if kind := c.kinds[owner.Kind]; kind != nil {
		kind.LookAgain(key, after)
	} else {
		c.async.LookAgain(key, complaintPace)
	}
}

// set gives the engine an owner's feeds, of which there may be none.
func (c *Controllers) set(ctx context.Context, owner delivery.Owner, feeds []delivery.Feed) error {
	var namespace corev1.Namespace
	if err := c.client.Get(ctx, client.ObjectKey{Name: owner.Namespace}, &namespace); err != nil {
		return err
	}
	for i := range feeds {
		feeds[i].NamespaceUID = string(namespace.UID)
	}
	c.Engine.Set(owner, feeds)
	return nil
}

// LettersOf is the Locate of deadletter.Routes.
func (c *Controllers) LettersOf(ctx context.Context, name string) (uid string, err error) {
	var namespace corev1.Namespace
	if c.Used() {
		err = c.live.Get(ctx, client.ObjectKey{Name: name}, &namespace)
	}
	return string(namespace.UID), client.IgnoreNotFound(err)
}

// serves is true of any cluster-local name on one machine, where nothing else could answer it.
func (c *Controllers) serves(host string) bool {
	s, labels := c.Settings(), strings.SplitN(strings.ToLower(strings.TrimSuffix(host, ".")), ".", 3)
	if len(labels) < 3 || !slices.Contains([]string{".svc", ".svc.cluster.local", s.LocalSuffix()}, "."+labels[2]) {
		return false
	}
	return s.Cluster == nil || c.Serving.Table.HasInternal(gateway.InternalHost(labels[0], labels[1]))
}
