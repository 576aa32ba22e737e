package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend/kube"
	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/backlog/remote"
	"rouse.dev/rouse/internal/build/podbuild"
	"rouse.dev/rouse/internal/certs"
	"rouse.dev/rouse/internal/controller/config"
	"rouse.dev/rouse/internal/controller/endpoints"
	"rouse.dev/rouse/internal/controller/functions"
	"rouse.dev/rouse/internal/controller/ingress"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/controller/serving"
	"rouse.dev/rouse/internal/controller/triggers"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/hub"
	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/logs"
	"rouse.dev/rouse/internal/podlogs"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/sidecar"
	"rouse.dev/rouse/internal/workload"
)

// parts are made by every replica, and stand still until it leads.
type parts struct {
	pods       cache.SharedIndexInformer
	synced     []cache.InformerSynced
	table      gateway.Table
	pools      *pool.Set
	hub        *hub.Hub
	identity   *tls.Config // of the link
	backend    *kube.Backend
	builds     *podbuild.Builds
	serving    *serving.Controllers
	functions  *functions.Controller
	storage    *backlog.Store
	deliveries *hub.Deliveries
	triggers   *triggers.Controllers
	cache      client.Reader
	routes     http.Handler // set before leading is closed
}

// audience is those who follow the table.
type audience struct {
	*hub.Hub
	*ingress.Controller
}

func (a audience) SetHosts(owner string, hosts []gateway.Host, secure []string, own *tls.Certificate) {
	a.Hub.SetHosts(owner, hosts, secure, own)
	a.Controller.SetHosts(owner, hosts, secure, own)
}

func (r *replica) assemble(ctx context.Context, mgr manager.Manager) (err error) {
	events := loop.Recorder(ctx, r.kube.CoreV1(), mgr.GetScheme())
	r.pools, r.cache = pool.NewSet(pool.Unlimited), mgr.GetClient()
	r.hub = hub.New(r.pools)
	r.hub.ChangeCluster(func(c *link.Cluster) { c.Storage = r.facts.storage })
	r.builds = podbuild.New(podbuild.Options{Client: r.kube, Image: r.facts.image, StoreURL: r.facts.store, Key: r.facts.storeKey})
	if r.pods, err = newPodInformer(r.kube); err != nil {
		return err
	}
	slices, err := endpoints.SetupSlices(ctx, mgr, r.hub, r.leading)
	if err != nil {
		return err
	}
	addresses, located, err := endpoints.WatchPods(r.pods, r.hub, r.settings.Current, slices.GatewaysChanged)
	if err != nil {
		return err
	}
	r.synced = []cache.InformerSynced{located, slices.Synced}
	r.backend, err = kube.New(kube.Options{
		Client: r.kube, Pods: r.pods, Settings: r.settings.Current, Image: r.facts.image, Notify: r.facts.controller + sidecar.NoticePath,
		Secret: r.facts.instances, Finish: r.builds.Mount,
		Located: addresses.Locate,
		Warn: func(revision *servingv1.Revision, reason, message string) {
			events.Event(revision, corev1.EventTypeWarning, reason, message)
		},
	})
	if err != nil {
		return err
	}
	certificatesChanged := func(owner string) { r.serving.CertificatesChanged(owner) }
	certificates, err := certs.Open(certs.Options{Changed: certificatesChanged})
	if err != nil {
		return err
	}
	outside, err := ingress.Setup(mgr, ingress.Options{
		Settings: r.settings.Current, Certificates: certificates, Table: &r.table, Pools: r.pools, OrderChanged: certificatesChanged, Open: r.leading,
		Challenges: func(answers map[string]string) { r.hub.ChangeCluster(func(c *link.Cluster) { c.Challenges = answers }) },
	})
	if err != nil {
		return err
	}
	images := images{settings: r.settings.Current, kube: r.kube, sources: loop.Sources{Cache: mgr.GetClient()}}
	r.serving, err = serving.Setup(ctx, mgr, serving.Options{
		Settings: r.settings.Current, Events: events, Pin: images.pin, PullSecrets: images.pullSecrets,
		Launch: func(revision *servingv1.Revision, sources workload.Sources, deadline func() time.Duration) serving.Launcher {
			return r.backend.Launcher(revision, sources, deadline)
		},
		Pools: r.pools, Table: &r.table, Certificates: certificates, Gateways: audience{r.hub, outside},
		Ports: func() (int, int) {
			return r.settings.Current().Cluster.HTTPPort, r.settings.Current().Cluster.HTTPSPort
		},
	})
	if err != nil {
		return err
	}
	r.functions, err = functions.Setup(mgr, functions.Options{
		Settings: r.settings.Current, Store: r.builds, Pin: images.pin, PullSecrets: images.pullSecrets, RuntimeImage: images.mirrored,
	})
	if err != nil {
		return err
	}
	if err := endpoints.WatchStore(r.pods, r.functions.StoreChanged); err != nil {
		return err
	}
	if r.identity, err = link.TLS(r.facts.link); err != nil {
		return err
	}
	r.storage, r.deliveries = backlog.New(remote.Dialer(func() link.Storage { return r.facts.storage })), r.hub.Deliveries(r.identity, link.DeliveryPort)
	r.triggers, err = triggers.Setup(mgr, triggers.Options{Settings: r.settings.Current, Serving: r.serving, Gateway: r.deliveries, Store: r.storage, Used: always})
	if err != nil {
		return err
	}
	return r.settings.Setup(mgr, config.Followers{
		Events: events,
		Settings: func() {
			if isClosed(r.loaded) { // or it would wait for the settings that are being loaded
				addresses.SettingsChanged()
				r.backend.SettingsChanged()
			}
			r.hub.ChangeCluster(func(c *link.Cluster) { c.Exports = r.settings.Latest().Exports })
			r.serving.SettingsChanged()
			r.functions.SettingsChanged()
			r.triggers.SettingsChanged()
			outside.LookAtAll()
		},
		Certificates: func(shared []*tls.Certificate) {
			certificates.SetShared(shared)
			var encoded []*link.Certificate
			for _, cert := range shared {
				encoded = append(encoded, link.Encode(cert))
			}
			r.hub.ChangeCluster(func(c *link.Cluster) { c.Shared = encoded })
			outside.LookAtAll()
		},
	})
}

// lead rebuilds the pools and the table from what is stored, and only then lets the gateways in.
func (r *replica) lead(ctx context.Context) error {
	if !cache.WaitForCacheSync(ctx.Done(), append(r.synced, func() bool { return isClosed(r.loaded) })...) {
		return nil
	}
	r.hub.ChangeCluster(func(c *link.Cluster) { c.Proxies = r.settings.Current().Cluster.ProxyAddresses })
	store, err := logs.Open(filepath.Join(r.Data, "logs"))
	if err != nil {
		return err
	}
	collector, err := podlogs.Start(ctx, r.kube, r.pods, store)
	if err := errors.Join(err, r.serving.Restore(ctx)); err != nil {
		return err
	}
	r.routes = r.ownRoutes(collector.Before(logs.Handler(store)))
	r.metrics.AddRevisions(r.pools)
	r.metrics.AddTriggers(r.triggers.Engine)
	r.metrics.AddWorkqueues(ctrlmetrics.Registry)
	r.backend.Open()
	r.functions.Open()
	r.triggers.Open()
	close(r.leading)
	slog.Info("leading", "revisions", len(r.pools.Keys()))
	<-ctx.Done()
	r.stopTriggers()
	store.Close()
	return nil
}

// always says that a cluster's storage may hold something, whatever this process has seen.
func always() bool { return true }

func (r *replica) stopTriggers() {
	grace, cancel := context.WithTimeout(context.Background(), deliveryGrace)
	defer cancel()
	r.triggers.Engine.Stop(grace)
	r.deliveries.Close()
	r.storage.Close()
}
