// Package cluster wires the controller that runs on Kubernetes, and does nothing else. Every replica
// answers the webhooks. The one that holds the lease also runs the controllers, the pools and the hub,
// and the others send their callers to it.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	discovery "k8s.io/api/discovery/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"rouse.dev/rouse/internal/controller/config"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/settings"
	"rouse.dev/rouse/internal/telemetry"
	"rouse.dev/rouse/internal/webhook"
)

// A leader that is killed is replaced after leaseDuration, and wakes are held until then. One that
// cannot reach the API server for renewDeadline exits.
const leaseDuration, renewDeadline, leaseRetry = 10 * time.Second, 7 * time.Second, 2 * time.Second

// At a stop, triggers' calls get deliveryGrace, and their sources the rest of lastWork to record them. Only then
// is the lease given up. Both are within the 30 seconds that a Pod has.
const deliveryGrace, lastWork = 5 * time.Second, 20 * time.Second

// Options describe a replica.
type Options struct {
	Config *rest.Config
	// Name and Address are its Pod's.
	Name, Address string
	// Data is a folder for logs.
	Data string
	// NATS has the URLs of the operator's event storage, or is empty for Rouse's own.
	NATS string
}

type replica struct {
	Options
	kube     kubernetes.Interface
	facts    facts
	settings *config.Live
	keeper   *webhook.Keeper
	leader   *leaderFinder
	metrics  *telemetry.Metrics
	// loaded is closed when the webhooks have the settings, and leading when the leader's parts have all state.
	loaded, leading chan struct{}
	parts
}

// Run returns nil when ctx ends, and an error if the lease or the API server is lost. The process must then exit, and
// leaves the instances to the next leader.
func Run(ctx context.Context, options Options) (err error) {
	options.Config.QPS = -1 // the API server has its own fairness
	r := &replica{Options: options, settings: config.New(settings.ForCluster(clusterDomain())), metrics: telemetry.New(), loaded: make(chan struct{}), leading: make(chan struct{})}
	if r.kube, err = kubernetes.NewForConfig(withProtobuf(r.Config)); err != nil {
		return err
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer r.settings.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	admin, err := r.serveAdmin(&tasks)
	if err != nil {
		return err
	}
	defer func() { _ = admin.Close() }()
	scraped, err := listen(&tasks, metricsPort, nil, r.metrics.Handler())
	if err != nil {
		return err
	}
	defer func() { _ = scraped.Close() }()

	// To exit while the API server is away would add the kubelet's backoff to the outage.
	for tries := 0; ; tries++ {
		if r.facts, err = learn(ctx, r.kube, r.Name, r.NATS); err == nil {
			break
		}
		if tries%30 == 5 {
			slog.Warn("cannot start yet, and will go on trying", "error", err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil
		}
	}
	mgr, err := r.newManager(cancel)
	if err != nil {
		return err
	}
	direct, err := client.New(r.Config, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}
	r.keeper, r.leader = &webhook.Keeper{Client: direct}, &leaderFinder{leases: r.kube.CoordinationV1().Leases(settings.Namespace), self: r.Address}
	if err := r.assemble(ctx, mgr); err != nil {
		return err
	}
	tasks.Go(func() { r.keeper.Run(ctx) })
	tasks.Go(func() { r.pods.RunWithContext(ctx) })
	stopServers, err := r.serve(&tasks, loop.Sources{Cache: mgr.GetClient()})
	if err != nil {
		return err
	}
	defer stopServers()
	if err := errors.Join(mgr.Add(everyReplica(r.load)), mgr.Add(manager.RunnableFunc(r.lead))); err != nil {
		return err
	}
	if err := mgr.Start(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("running the controllers: %w", err)
	}
	if err := context.Cause(ctx); errors.Is(err, errOutOfTouch) {
		return err
	}
	return nil
}

func withProtobuf(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.AcceptContentTypes = "application/vnd.kubernetes.protobuf,application/json"
	return config
}

func (r *replica) newManager(end context.CancelCauseFunc) (manager.Manager, error) {
	scheme, err := loop.NewScheme()
	if err := errors.Join(err, discovery.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, settings.Namespace, leaseName,
		resourcelock.ResourceLockConfig{Identity: r.Name + "_" + r.Address}, r.Config, renewDeadline)
	if err != nil {
		return nil, err
	}
	return manager.New(r.Config, manager.Options{
		Scheme: scheme, Cache: cacheOptions(), Metrics: metrics.Options{BindAddress: "0"},
		LeaderElection: true, LeaderElectionID: leaseName, LeaderElectionResourceLockInterface: &watchfulLock{Interface: lock, end: end},
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 new(leaseDuration), RenewDeadline: new(renewDeadline), RetryPeriod: new(leaseRetry), GracefulShutdownTimeout: new(lastWork),
	})
}

type everyReplica func(context.Context) error

func (run everyReplica) Start(ctx context.Context) error { return run(ctx) }
func (everyReplica) NeedLeaderElection() bool            { return false }

func (r *replica) load(ctx context.Context) error {
	if err := r.settings.Load(ctx); err != nil {
		return err
	}
	close(r.loaded)
	return nil
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
