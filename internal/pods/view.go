// Package pods shows running instances as Kubernetes Pods. It keeps them in memory only.
//
// A backend writes small snapshots and waits for no reader. A reader makes Pods of them on its own
// time, and follows changes through a bounded history.
package pods

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"rouse.dev/rouse/internal/logs"
)

const (
	// maxHistory is how many changes a reader may fall behind.
	maxHistory = 4096
	// maxBatch bounds the Pods that are made for a reader at one time.
	maxBatch = 64
)

// ErrExpired is what Changes returns for a version that the history does not reach. The reader must
// list again.
var ErrExpired = errors.New("the resource version is too old")

// A View is the instances of one server.
type View struct {
	logs  *logs.Store
	first uint64 // the version before any change

	mu      sync.Mutex
	current map[key]*snapshot // one for each instance
	version uint64
	history [maxHistory]change // by version, in a ring
	changed chan struct{}      // made by a reader that waits, closed by the next change
}

type key struct{ namespace, name string }

type change struct {
	kind watch.EventType
	pod  *snapshot
	old  *snapshot // of a modification
}

// NewView returns an empty view, whose containers' output is in the store.
func NewView(store *logs.Store) *View {
	// Counting from the clock keeps versions rising across restarts.
	first := uint64(time.Now().UnixMicro())
	return &View{logs: store, first: first, version: first, current: map[key]*snapshot{}}
}

func (v *View) publishLocked(c change) {
	v.version++
	c.pod.version = v.version
	v.history[v.version%maxHistory] = c
	if c.kind == watch.Deleted {
		delete(v.current, c.pod.key())
	} else {
		v.current[c.pod.key()] = c.pod
	}
	if v.changed != nil {
		close(v.changed)
		v.changed = nil
	}
}

// A Selection picks Pods. The zero value picks all.
type Selection struct {
	Namespace string
	Match     func(*corev1.Pod) bool
}

// pick returns nil for a snapshot that is nil or not selected.
func (s Selection) pick(from *snapshot) *corev1.Pod {
	if from == nil || s.Namespace != "" && s.Namespace != from.key().namespace {
		return nil
	}
	if pod := from.render(); s.Match == nil || s.Match(pod) {
		return pod
	}
	return nil
}

// event is the change as one sees it who is shown only the selected Pods.
func (s Selection) event(c change) (_ watch.Event, seen bool) {
	pod, old := s.pick(c.pod), s.pick(c.old)
	switch {
	case pod == nil && old == nil:
		return watch.Event{}, false
	case pod == nil:
		old.ResourceVersion = FormatVersion(c.pod.version)
		return watch.Event{Type: watch.Deleted, Object: old}, true
	case old == nil && c.kind == watch.Modified:
		return watch.Event{Type: watch.Added, Object: pod}, true
	}
	return watch.Event{Type: c.kind, Object: pod}, true
}

func (v *View) find(namespace, name string) *snapshot {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.current[key{namespace, name}]
}

// Get returns a Pod that is the caller's own, or nil.
func (v *View) Get(namespace, name string) *corev1.Pod {
	return Selection{}.pick(v.find(namespace, name))
}

// Version returns the version of the latest change.
func (v *View) Version() uint64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.version
}

// List returns the selected Pods by namespace and name, and the version that they are as of.
func (v *View) List(s Selection) (list []corev1.Pod, version uint64) {
	v.mu.Lock()
	all := slices.Collect(maps.Values(v.current))
	version = v.version
	v.mu.Unlock()

	slices.SortFunc(all, func(a, b *snapshot) int {
		return cmp.Or(cmp.Compare(a.key().namespace, b.key().namespace), cmp.Compare(a.pod.Name, b.pod.Name))
	})
	for _, one := range all {
		if pod := s.pick(one); pod != nil {
			list = append(list, *pod)
		}
	}
	return list, version
}

// Changes returns the next events after a version, perhaps none, and the version that they lead to.
// The channel is closed once there are changes past that.
func (v *View) Changes(s Selection, after uint64) (events []watch.Event, version uint64, more <-chan struct{}, err error) {
	changes, more, err := v.since(after)
	for _, c := range changes {
		if event, seen := s.event(c); seen {
			events = append(events, event)
		}
	}
	return events, after + uint64(len(changes)), more, err
}

func (v *View) since(after uint64) (changes []change, more <-chan struct{}, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if after < v.first || after > v.version || v.version-after > maxHistory {
		return nil, nil, ErrExpired
	}
	for after < v.version && len(changes) < maxBatch {
		after++
		changes = append(changes, v.history[after%maxHistory])
	}
	if after < v.version {
		now := make(chan struct{})
		close(now)
		return changes, now, nil
	}
	if v.changed == nil {
		v.changed = make(chan struct{})
	}
	return changes, v.changed, nil
}
