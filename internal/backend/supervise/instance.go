package supervise

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/pods"
	"rouse.dev/rouse/internal/workload"
)

// An instance is one sandbox at a time, and the supervisors of its containers.
type instance struct {
	launcher *Launcher
	doubt    bool // as in Start; it counts until the instance has been ready
	port     uint16
	health   health
	slots    []*slot // the init containers first
	sandbox  atomic.Pointer[Sandbox]
	record   atomic.Pointer[pods.Record]
	running  []atomic.Pointer[Program] // of each container but the init containers
	ice      ice
	outdated atomic.Bool // a Secret or ConfigMap that it reads has changed
	refresh  chan struct{}
	settled  chan struct{} // holds a token once it is ready or has failed
	done     chan struct{}

	// stopping ends when the programs are to be asked to end, and killing when their time is up.
	stopping, killing context.Context
	stop, kill        context.CancelFunc
}

// A slot is one container of the spec.
type slot struct {
	index int // among the slots
	spec  *corev1.Container
	init  bool
	// mended holds a token when a Secret or ConfigMap has changed, so that a failed start may succeed.
	mended chan struct{}
}

func newInstance(l *Launcher, doubt bool, report func(backend.State)) *instance {
	port, _ := l.revision.Spec.Port()
	i := &instance{launcher: l, doubt: doubt, port: uint16(port), refresh: make(chan struct{}, 1), settled: make(chan struct{}, 1), done: make(chan struct{})}
	i.health.states = make([]backend.State, len(l.revision.Spec.Containers))
	i.health.report, i.health.changed = report, func(state backend.State) {
		if state.Phase != backend.Ready {
			l.fleet.warm.lose(i)
		}
		if state.Phase >= backend.Ready {
			signal(i.settled)
		}
	}
	i.running = make([]atomic.Pointer[Program], len(l.revision.Spec.Containers))
	for index, spec := range workload.Containers(&l.revision.Spec) {
		i.slots = append(i.slots, &slot{index: index, spec: &spec, init: index < len(l.revision.Spec.InitContainers), mended: make(chan struct{}, 1)})
	}
	i.stopping, i.stop = context.WithCancel(context.Background())
	i.killing, i.kill = context.WithCancel(context.Background())
	return i
}

func (i *instance) Dial(ctx context.Context) (net.Conn, error) {
	s := i.sandbox.Load()
	if s == nil {
		return nil, errors.New("the instance has not started")
	}
	return (*s).Dial(ctx, i.port)
}

func (i *instance) Stop(ctx context.Context) {
	defer i.kill()
	defer context.AfterFunc(ctx, i.kill)()
	if record := i.record.Load(); record != nil {
		record.Stopping()
	}
	i.thaw()
	i.stop()
	<-i.done
}

func (i *instance) run(prepared *preparation) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	turn := make(chan struct{})
	watchers.Go(func() { i.watchStart(prepared == nil, turn) })
	s, pod := i.adopt(prepared)
	for evictions := 1; ; evictions++ {
		began := time.Now()
		why := i.runPod(s, pod, turn)
		if why == "" {
			return
		}
		if time.Since(began) >= steadyRun {
			evictions = 0
		}
		if evictions > maxCrashes || !i.health.hasBeenReady() {
			i.health.set(0, backend.State{Phase: backend.Failed, Reason: reasonEvicted, Message: why})
		}
		select {
		case <-time.After(backend.Backoff(evictions, maxBackoff)):
		case <-i.stopping.Done():
			return
		}
		s, pod = nil, i.launcher.newPod()
	}
}

// runPod builds a sandbox if it is given none. It returns why the sandbox was evicted, or else nothing
// once the instance has stopped.
func (i *instance) runPod(s Sandbox, pod workload.Pod, turn <-chan struct{}) (evicted string) {
	record := i.launcher.fleet.pods.Add(pod)
	defer record.Remove()
	i.record.Store(record)
	if s != nil {
		i.health.begin(backend.Prepared)
	} else {
		<-turn
		if s = i.build(pod, record); s == nil {
			return ""
		}
		record.Placed(s.Pod().IP)
	}
	defer s.Close()
	i.sandbox.Store(&s)
	inits := len(pod.Revision.Spec.InitContainers)
	if notice := s.Begin(); notice != "" {
		i.launcher.fleet.options.Logs.Copy(record.LogSource(inits), "rouse", strings.NewReader("rouse: "+notice))
	}

	stopping, stop := context.WithCancel(i.stopping)
	defer stop()
	killing, kill := context.WithCancel(i.killing)
	var all []*supervisor
	for _, slot := range i.slots {
		all = append(all, &supervisor{instance: i, sandbox: s, record: record, slot: slot, index: max(slot.index-inits, 0), stopping: stopping, killing: killing})
	}
	var tasks, watcher sync.WaitGroup
	if bounded, ok := s.(Bounded); ok {
		watcher.Go(func() {
			// A restart in place would leave the volumes full, and emptying them would lose what init containers wrote.
			if v, cause := i.watchLimits(killing, bounded, all); v != nil {
				evicted = v.subject() + " " + cause + "."
				v.warn(reasonEvicted, "is killed, and its instance replaced, because it "+cause)
				stop()
				kill()
			}
		})
	}
	tasks.Go(func() { i.keepVolumes(stopping, s) })
	for _, v := range all[:inits] {
		v.run()
	}
	for _, v := range all[inits:] {
		tasks.Go(v.run)
	}
	tasks.Wait()
	kill()
	watcher.Wait()
	return evicted
}

// adopt returns the prepared sandbox and its pod, or else no sandbox and a new pod.
func (i *instance) adopt(prepared *preparation) (Sandbox, workload.Pod) {
	if prepared != nil {
		unlink := context.AfterFunc(i.stopping, prepared.cancel)
		<-prepared.done
		unlink()
		if s := prepared.sandbox; s != nil {
			if s.Intact() {
				return s, *s.Pod()
			}
			s.Close()
		}
	}
	return nil, i.launcher.newPod()
}

// build returns a new sandbox, or nil if the instance is stopped first.
func (i *instance) build(pod workload.Pod, record *pods.Record) Sandbox {
	say := func(message string) { i.health.set(0, backend.State{Phase: backend.Creating, Message: message}) }
	for tries := 1; i.stopping.Err() == nil; tries++ {
		s, err := i.launcher.fleet.driver.NewSandbox(i.stopping, pod, say)
		if err == nil || i.stopping.Err() != nil {
			return s
		}
		var culprit ContainerError // or the first container, where none is to blame
		errors.As(err, &culprit)
		state := backend.CannotStart(err)
		record.Waiting(culprit.Index, state.Reason, state.Message)
		i.health.set(0, state)
		select {
		case <-time.After(backend.Backoff(tries, maxBackoff)):
		case <-i.refresh:
		case <-i.stopping.Done():
		}
	}
	return nil
}

func (i *instance) keepVolumes(ctx context.Context, s Sandbox) {
	for {
		select {
		case <-i.refresh:
			// A volume whose source has been deleted keeps its files, as on Kubernetes.
			if err := s.RefreshVolumes(); !errors.As(err, new(backend.StartError)) {
				Untidy(s.Pod(), err)
			}
			for _, slot := range i.slots {
				signal(slot.mended)
			}
		case <-ctx.Done():
			return
		}
	}
}
