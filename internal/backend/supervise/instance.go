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

// An instance is one sandbox and the supervisors of its containers.
type instance struct {
	launcher *Launcher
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

func newInstance(l *Launcher, report func(backend.State)) *instance {
	port, _ := l.revision.Spec.Port()
	i := &instance{launcher: l, port: uint16(port), refresh: make(chan struct{}, 1), settled: make(chan struct{}, 1), done: make(chan struct{})}
	i.health.states = make([]backend.State, len(l.revision.Spec.Containers))
	i.health.report, i.health.changed = report, func(state backend.State) {
		if state.Phase == backend.Ready {
			l.proven.Store(true)
		} else {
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
	record := i.launcher.fleet.pods.Add(pod)
	defer record.Remove()
	i.record.Store(record)
	if s != nil {
		i.health.begin(backend.Prepared)
	} else {
		<-turn
		if s = i.build(pod, record); s == nil {
			return
		}
		record.Placed(s.Pod().IP)
	}
	defer s.Close()
	i.sandbox.Store(&s)
	inits := len(pod.Revision.Spec.InitContainers)
	if notice := s.Begin(); notice != "" {
		i.launcher.fleet.options.Logs.Copy(record.LogSource(inits), "rouse", strings.NewReader("rouse: "+notice))
	}

	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { i.keepVolumes(s) })
	for _, slot := range i.slots[:inits] {
		(&supervisor{instance: i, sandbox: s, record: record, slot: slot}).run()
	}
	for index, slot := range i.slots[inits:] {
		tasks.Go((&supervisor{instance: i, sandbox: s, record: record, slot: slot, index: index}).run)
	}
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
		state := cannotStart(err)
		record.Waiting(culprit.Index, state.Reason, state.Message)
		i.health.set(0, state)
		select {
		case <-time.After(backoff(tries)):
		case <-i.refresh:
		case <-i.stopping.Done():
		}
	}
	return nil
}

func (i *instance) keepVolumes(s Sandbox) {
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
		case <-i.stopping.Done():
			return
		}
	}
}

func cannotStart(err error) backend.State {
	failure := backend.StartError{Reason: "CreateContainerError", Err: err}
	errors.As(err, &failure)
	return backend.State{Phase: backend.Failed, Reason: failure.Reason, Message: "The container cannot start: " + failure.Error() + "."}
}
