// Package config follows what the operator keeps in the settings' namespace: the config-*
// ConfigMaps, and certificates for all to use.
package config

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"rouse.dev/rouse/internal/settings"
)

// Live holds the settings in force.
type Live struct {
	current atomic.Pointer[settings.Settings]
	loaded  chan struct{}
	release func()

	client    client.Client
	followers Followers
	mu        sync.Mutex                       // orders the readings, so that an older one never wins
	data      map[string]map[string]string     // what current was made from
	offered   map[types.UID][]*tls.Certificate // for each TLS Secret that exists
}

// Followers are told of changes. The functions must not block.
type Followers struct {
	Settings     func()
	Certificates func([]*tls.Certificate)
	Events       record.EventRecorder
}

// New returns the settings of a platform that has the given defaults.
func New(defaults *settings.Settings) *Live {
	l := &Live{loaded: make(chan struct{})}
	l.release = sync.OnceFunc(func() { close(l.loaded) })
	l.current.Store(defaults)
	return l
}

// Current waits for Load or Close, so that nothing is judged by the defaults in the first moments.
func (l *Live) Current() *settings.Settings {
	<-l.loaded
	return l.current.Load()
}

// Latest does not wait, and so is for Followers, which are also told of the first reading.
func (l *Live) Latest() *settings.Settings { return l.current.Load() }

// Close lets go of those who wait for a Load that will not come.
func (l *Live) Close() { l.release() }

// Setup makes mgr keep the settings up to date.
func (l *Live) Setup(mgr manager.Manager, followers Followers) error {
	l.client, l.followers = mgr.GetClient(), followers
	ours := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []reconcile.Request {
		if obj.GetNamespace() != settings.Namespace {
			return nil
		}
		return []reconcile.Request{{}}
	})
	return builder.ControllerManagedBy(mgr).Named("config").WithOptions(controller.Options{SkipNameValidation: new(true), NeedLeaderElection: new(false)}).
		Watches(&corev1.ConfigMap{}, ours).Watches(&corev1.Secret{}, ours).
		Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, l.read(ctx)
		}))
}

// Load reads the stored settings, and makes the ConfigMaps that are missing, since Knative's users
// expect to patch them. The manager's cache must have started.
func (l *Live) Load(ctx context.Context) error {
	if err := l.read(ctx); err != nil {
		return err
	}
	l.release()
	names := settings.ConfigMaps
	if l.Current().Cluster != nil {
		names = slices.Concat(names, settings.ClusterConfigMaps)
	}
	for _, name := range names {
		empty := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: settings.Namespace, Name: name}}
		if l.client.Get(ctx, client.ObjectKeyFromObject(empty), &corev1.ConfigMap{}) == nil {
			continue
		}
		if err := l.client.Create(ctx, empty); client.IgnoreAlreadyExists(err) != nil {
			slog.Warn("cannot create a ConfigMap for settings", "name", name, "error", err)
		}
	}
	return nil
}

func (l *Live) read(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(l.readSettings(ctx), l.readCertificates(ctx))
}

func (l *Live) readSettings(ctx context.Context) error {
	var stored corev1.ConfigMapList
	if err := l.client.List(ctx, &stored, client.InNamespace(settings.Namespace)); err != nil {
		return err
	}
	data := map[string]map[string]string{}
	for i := range stored.Items {
		configMap := &stored.Items[i]
		// Admission refuses a wrong value, but another release may have stored one.
		if _, _, err := l.current.Load().Parse(map[string]map[string]string{configMap.Name: configMap.Data}); err != nil {
			slog.Warn("ignoring a ConfigMap until it is corrected", "error", err)
		} else if len(configMap.Data) > 0 {
			data[configMap.Name] = configMap.Data
		}
	}
	if reflect.DeepEqual(data, l.data) {
		return nil
	}
	next, _, err := l.current.Load().Parse(data)
	if err != nil {
		return err
	}
	l.data = data
	l.current.Store(next)
	l.followers.Settings()
	return nil
}
