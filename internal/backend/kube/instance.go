package kube

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/workload"
)

// quietTries is how often a Pod may be refused before that is reported. A new namespace has no service
// account, and a new quota no status, for a moment.
const quietTries = 4

// An instance's fields without a lock are its goroutine's.
type instance struct {
	launcher *Launcher
	report   func(backend.State)
	found    backend.State
	refresh  chan struct{}
	done     chan struct{}
	stopping context.Context
	stop     context.CancelFunc
	stuck    atomic.Bool
	current  atomic.Pointer[types.NamespacedName]

	doubt    bool // as in Start, until it has been ready
	last     backend.State
	deadline *time.Timer
	overdue  bool
	usage    usage // the pool's clock's
}

func newInstance(l *Launcher, doubt bool, report func(backend.State), adopted *life) *instance {
	i := &instance{launcher: l, doubt: doubt, report: report, refresh: make(chan struct{}, 1), done: make(chan struct{}), deadline: time.NewTimer(l.deadline())}
	i.stopping, i.stop = context.WithCancel(context.Background())
	if adopted != nil {
		if doubt {
			adopted.try(&l.revision.Spec)
		} else { // it has most likely served, so a crash is waited out
			adopted.update(func() { adopted.wasReady = true })
		}
		i.found, _ = l.backend.judge(adopted, l.revision)
		i.last = i.found
	}
	return i
}

// Found implements backend.Adopted.
func (i *instance) Found() backend.State { return i.found }

func (*instance) Dial(context.Context) (net.Conn, error) {
	return nil, errors.New("only gateways call a Pod")
}

// Stop leaves the drain and the kill to the sidecar and the kubelet. It takes a deadline within
// stuckGrace to mean that the program is stuck.
func (i *instance) Stop(ctx context.Context) {
	deadline, bounded := ctx.Deadline()
	i.stuck.Store(bounded && time.Until(deadline) <= stuckGrace*time.Second)
	i.stop()
	<-i.done
}

func (i *instance) run(l *life) {
	defer i.deadline.Stop()
	b := i.launcher.backend
	for failures := 0; ; l = nil {
		if l == nil {
			if l = i.create(failures); l == nil {
				return
			}
		}
		i.current.Store(&l.name)
		if served := i.follow(l); served {
			failures, i.overdue = 0, false
			i.deadline.Reset(i.launcher.deadline())
		} else {
			failures++
		}
		if i.stopping.Err() != nil {
			b.remove(l, i.stuck.Load())
			return
		}
		go b.remove(l, false) // the next Pod must not wait for it
	}
}

func (i *instance) set(state backend.State) {
	if state.Phase == backend.Ready {
		i.overdue, i.doubt = false, false
		i.deadline.Stop()
	}
	if i.overdue {
		state = state.Overdue(i.launcher.deadline(), "`kubectl describe pod` and its logs")
	}
	if state != i.last {
		i.last = state
		i.report(state)
	}
}

// create returns nil if the instance is stopped before there can be a Pod.
func (i *instance) create(failures int) *life {
	launcher, b := i.launcher, i.launcher.backend
	model := workload.Pod{Revision: launcher.revision, Sources: launcher.sources, Name: workload.NewName(launcher.revision)}
	name := types.NamespacedName{Namespace: launcher.revision.Namespace, Name: model.Name}
	var l *life
	for tries := 1; ; tries, failures = tries+1, failures+1 {
		select {
		case <-time.After(backend.Backoff(failures, maxBackoff)):
		case <-i.refresh:
		case <-i.deadline.C:
			i.overdue = true
		case <-i.stopping.Done():
			return l // a try that seemed to fail may have made one
		}
		if err := model.CheckSources(); err != nil {
			i.set(backend.CannotStart(backend.ConfigError(err)))
			continue
		}
		if l == nil {
			b.mu.Lock()
			l = b.beginLocked(name, b.newHop(), kubeletDecides(&launcher.revision.Spec))
			b.mu.Unlock()
			if i.doubt {
				l.try(&launcher.revision.Spec)
			}
		}
		switch err := i.post(&model, l.hop); {
		case err == nil, apierrors.IsAlreadyExists(err):
			return l
		case tries > quietTries || i.overdue:
			i.set(refused(err))
		}
	}
}

func (i *instance) post(model *workload.Pod, hop hop) error {
	b, restricted := i.launcher.backend, i.launcher.restricted.Load()
	pod := b.render(model, hop, restricted)
	err := call(context.Background(), func(ctx context.Context) error {
		_, err := b.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		return err
	})
	if !restricted && apierrors.IsForbidden(err) && strings.Contains(err.Error(), `violates PodSecurity "restricted`) {
		i.launcher.restricted.Store(true)
		return i.post(model, hop)
	}
	return err
}

// refused holds the requests unless the Pod itself is at fault.
func refused(err error) backend.State {
	state := backend.State{Reason: "FailedCreate", Message: "The Pod cannot be created: " + err.Error() + "."}
	// Each Pod's name is new, and would make a change of status.
	if _, cause, found := strings.Cut(err.Error(), " is forbidden: "); found {
		state.Message = "The Pod cannot be created: " + cause + "."
	}
	switch {
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota"):
		state.NoRoom = true
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		state.Phase = backend.Failed
	}
	return state
}

// follow returns when the Pod or the instance is over, and says whether the Pod has been ready.
func (i *instance) follow(l *life) (served bool) {
	b, revision := i.launcher.backend, i.launcher.revision
	told := map[string]string{}
	warnOfPlain := sync.OnceFunc(func() {
		b.Warn(revision, "NotEncrypted", "The sidecar of "+l.name.Name+" is of a release without system-internal-tls: replace it with `rouse restart`.")
	})
	warn := func(string, string) {} // the ends that an adopted Pod comes with have been told
	for {
		state, over := b.judge(l, revision)
		i.set(state)
		if l.hop == plainOnly && b.Settings().Cluster.InternalTLS {
			warnOfPlain()
		}
		served = served || state.Phase == backend.Ready
		l.warnOfEnds(told, warn)
		warn = func(reason, message string) { b.Warn(revision, reason, message) }
		if over {
			return served
		}
		select {
		case <-l.changed:
		case <-i.deadline.C:
			i.overdue = true
		case <-i.stopping.Done():
			return served
		}
	}
}
