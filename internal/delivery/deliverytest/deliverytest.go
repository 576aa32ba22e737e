// Package deliverytest runs a source in a real engine, with real storage, against a handler on loopback.
package deliverytest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/testenv"
)

// Owner is that of a rig's one feed.
var Owner = delivery.Owner{Kind: "trigger", Namespace: "default", Name: "test"}

const namespaceUID = "n-1"

// A Rig ends with its test.
type Rig struct {
	Engine *delivery.Engine
	Store  *backlog.Store
	// Target and Policy are what the next Run uses.
	Target delivery.Target
	Policy delivery.Policy

	t testing.TB
}

// New returns a rig whose target is handler.
func New(t testing.TB, handler http.HandlerFunc) *Rig {
	storage, target := &embedded.Server{Dir: t.TempDir()}, httptest.NewServer(handler)
	r := &Rig{t: t, Store: backlog.New(storage.Dial), Target: delivery.Target{URL: target.URL}, Policy: delivery.DefaultPolicy}
	r.Policy.Delay = 100 * time.Microsecond
	r.Engine = delivery.New(delivery.Options{Store: r.Store, Serves: func(string) bool { return false }, Changed: func(delivery.Owner, bool) {}})
	t.Cleanup(func() {
		grace, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		r.Engine.Stop(grace)
		r.Store.Close()
		storage.Close()
		target.Close()
	})
	return r
}

// Start replaces the source that runs. With nil it only stops that.
func (r *Rig) Start(source delivery.Source) {
	if r.Engine.Set(Owner, nil); source != nil {
		r.Engine.Set(Owner, []delivery.Feed{{Name: "test", Source: source, Target: r.Target, Policy: r.Policy, NamespaceUID: namespaceUID}})
	}
}

// Run is Start, and waits until the source reads.
func (r *Rig) Run(source delivery.Source) {
	r.t.Helper()
	r.Start(source)
	r.Until(func(status delivery.Status) bool { return status.Reading })
}

// Until waits for a status.
func (r *Rig) Until(holds func(delivery.Status) bool) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		if status := r.Engine.Status(Owner); !holds(status) {
			return fmt.Errorf("the status is %+v", status)
		}
		return nil
	})
}

// DeadLetters returns the first thousand, without their bodies.
func (r *Rig) DeadLetters() []*backlog.Letter {
	r.t.Helper()
	letters, err := r.Store.DeadLetters(namespaceUID).List(context.Background(), "", 0, 1000)
	if err != nil {
		r.t.Fatal(err)
	}
	return letters
}
