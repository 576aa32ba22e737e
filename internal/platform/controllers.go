package platform

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/activity"
	"rouse.dev/rouse/internal/controller/config"
	"rouse.dev/rouse/internal/controller/core"
	"rouse.dev/rouse/internal/controller/functions"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/controller/serving"
	"rouse.dev/rouse/internal/controller/triggers"
	"rouse.dev/rouse/internal/deadletter"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/platform/logging"
	"rouse.dev/rouse/internal/workload"
)

// startControllers returns when the pools and routes of the stored objects are in place.
func (p *Platform) startControllers(ctx context.Context) error {
	scheme, err := loop.NewScheme()
	if err != nil {
		return err
	}
	mgr, err := manager.New(p.api.Config(), manager.Options{
		Scheme:  scheme,
		Cache:   cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics: metrics.Options{BindAddress: "0"},
	})
	if err != nil {
		return err
	}
	events, err := p.startEvents(scheme)
	if err != nil {
		return err
	}
	pullSecrets := p.pullSecrets(loop.Sources{Cache: mgr.GetClient()})
	controllers, err := serving.Setup(ctx, mgr, serving.Options{
		Settings:    p.settings.Current,
		Events:      events,
		Pin:         p.pin,
		PullSecrets: pullSecrets,
		Launch: func(revision *servingv1.Revision, sources workload.Sources, deadline func() time.Duration) serving.Launcher {
			return spacedLauncher{p.backend.Launcher(revision, sources, deadline), p.disk}
		},
		Pools:        p.pools,
		Table:        &p.table,
		Certificates: p.certs,
		Ports:        func() (int, int) { return int(p.ports[0]), int(p.ports[len(p.ports)-1]) },
	})
	if err != nil {
		return err
	}
	functionOptions := p.functionOptions()
	functionOptions.PullSecrets = pullSecrets
	builder, err := functions.Setup(mgr, functionOptions)
	if err != nil {
		return err
	}
	feeder, err := triggers.Setup(mgr, triggers.Options{
		Settings: p.settings.Current, Serving: controllers, Gateway: delivery.Direct{Handler: p.gateway.Deliveries()}, Store: p.backlog, Used: p.storage.Used,
		Outside: p.sinkDialer(),
	})
	if err != nil {
		return err
	}
	deadletter.Routes{Store: p.backlog, Locate: feeder.LettersOf, Engine: feeder.Engine}.Register(p.routes)
	activity.Routes{Cache: mgr.GetClient(), Pools: p.pools, Engine: feeder.Engine}.Register(p.routes)
	p.metrics.AddTriggers(feeder.Engine)
	p.metrics.AddWorkqueues(ctrlmetrics.Registry)
	followers := config.Followers{Certificates: func([]*tls.Certificate) {}, Events: events, Settings: func() {
		p.observer.Configure(p.settings.Latest().Exports)
		controllers.SettingsChanged()
		builder.SettingsChanged()
		feeder.SettingsChanged()
	}}
	if p.certs != nil {
		followers.Certificates = p.certs.SetShared
	}
	if err := errors.Join(p.settings.Setup(mgr, followers), core.Setup(mgr, slices.Concat(serving.Kinds(), functions.Kinds(), triggers.Kinds())), mgr.Add(manager.RunnableFunc(p.collectImages))); err != nil {
		return err
	}
	p.events = events
	p.serving.Store(controllers)

	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	running, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := mgr.Start(running); err != nil && running.Err() == nil {
			err = fmt.Errorf("running the controllers: %w", err)
			abort(err)
			p.fail(err)
		}
	}()
	p.cleanup(func() {
		logging.MuteLibraries()
		stop()
		<-done
	})
	if !mgr.GetCache().WaitForCacheSync(ctx) {
		return context.Cause(ctx)
	}
	if err := p.settings.Load(ctx); err != nil {
		return err
	}
	builder.Open()
	if err := controllers.Restore(ctx); err != nil {
		return err
	}
	feeder.Open()
	p.onStop(func(hurry context.Context) error {
		grace, cancel := context.WithTimeout(hurry, deliveryGrace)
		defer cancel()
		feeder.Engine.Stop(grace)
		return nil
	})
	return nil
}

func (p *Platform) functionOptions() functions.Options {
	options := functions.Options{Settings: p.settings.Current, Store: functions.Local(p.artifacts), Workshop: p.backend.Workshop}
	if !p.options.RuntimeImages {
		options.Toolchains = p.toolchains
	}
	if p.containers {
		options.Pin = p.images.Resolve
	}
	return options
}

func (p *Platform) warn(revision *servingv1.Revision, reason, message string) {
	p.events.Event(revision, corev1.EventTypeWarning, reason, message)
}

func (p *Platform) startEvents(scheme *runtime.Scheme) (record.EventRecorder, error) {
	client, err := typedcore.NewForConfig(p.api.Config())
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	p.cleanup(stop)
	return loop.Recorder(ctx, client, scheme), nil
}
