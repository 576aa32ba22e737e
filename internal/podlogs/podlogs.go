// Package podlogs copies the output of a cluster's instances into a store of logs. An API server is no
// pipeline for logs, so a container is read only when someone asks, and as it ends.
package podlogs

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend/kube"
	"rouse.dev/rouse/internal/logs"
)

const (
	byService = "service"
	// maxTaps bounds the containers that are followed at one time.
	maxTaps = 500
	// A request waits for so long for the kubelets, and sorts so many bytes at a time.
	catchUpPatience, maxSorted = 20 * time.Second, 32 << 20
)

// A Collector is that of the leading controller. Its maps are bounded by the Pods and the open requests.
type Collector struct {
	ctx    context.Context
	client kubernetes.Interface
	pods   cache.Indexer
	store  *logs.Store

	mu         sync.Mutex
	cursors    map[types.UID]map[string]*cursor // by Pod and container
	followers  map[string]int                   // by service
	taps       int
	catchingUp map[string]chan struct{} // by service; closed at the end
}

func serviceOf(pod *corev1.Pod) string {
	return pod.Namespace + "/" + pod.Labels[servingv1.ConfigurationLabel]
}

// Start collects until ctx ends.
func Start(ctx context.Context, client kubernetes.Interface, pods cache.SharedIndexInformer, store *logs.Store) (*Collector, error) {
	c := &Collector{ctx: ctx, client: client, pods: pods.GetIndexer(), store: store, cursors: map[types.UID]map[string]*cursor{}, followers: map[string]int{}, catchingUp: map[string]chan struct{}{}}
	err := pods.AddIndexers(cache.Indexers{byService: func(obj any) ([]string, error) {
		if pod := obj.(*corev1.Pod); kube.IsInstance(pod) {
			return []string{serviceOf(pod)}, nil
		}
		return nil, nil
	}})
	if err != nil {
		return nil, err
	}
	_, err = pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		UpdateFunc: func(_, obj any) { c.tend(obj.(*corev1.Pod)) },
		DeleteFunc: func(obj any) {
			if lost, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = lost.Obj
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.cursors, obj.(*corev1.Pod).UID)
		},
	})
	return c, err
}

// eachIdle takes hold of the containers of a Pod that may have unread output, and that nobody reads.
// The lock must be held. A visit that returns true must have the cursor released.
func (c *Collector) eachIdle(pod *corev1.Pod, visit func(*cursor, *corev1.ContainerStatus) bool) {
	if _, exists, _ := c.pods.Get(pod); !exists || !kube.IsInstance(pod) {
		return
	}
	if c.cursors[pod.UID] == nil {
		c.cursors[pod.UID] = map[string]*cursor{}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		at := c.cursors[pod.UID][status.Name]
		if at == nil {
			at = &cursor{}
			c.cursors[pod.UID][status.Name] = at
		}
		if status.Name != kube.SidecarName && !at.busy && status.ContainerID != "" && status.ContainerID != at.finished {
			at.busy = visit(at, &status)
		}
	}
}

func (c *Collector) release(at *cursor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at.busy = false
}

// tend follows the containers whose output is wanted, or is about to be lost.
func (c *Collector) tend(pod *corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.eachIdle(pod, func(at *cursor, status *corev1.ContainerStatus) bool {
		follow := pod.DeletionTimestamp != nil || c.followers[serviceOf(pod)] > 0
		crashed := status.RestartCount > at.run || status.State.Running == nil && !status.Ready // a finished init container is ready
		if !follow && !crashed || c.taps >= maxTaps {
			return false
		}
		c.taps++
		ctx, cancel := context.WithCancel(c.ctx)
		at.cancel = nil
		if pod.DeletionTimestamp == nil {
			at.cancel = cancel
		}
		go func() { // ends with the container, its last follower or the collector
			defer cancel()
			whole := c.read(ctx, pod, status, at, follow, func(e entry) { c.store.Append(e.source, e.time, e.text) })
			c.mu.Lock()
			c.taps, at.busy = c.taps-1, false
			c.mu.Unlock()
			// An event may have come meanwhile.
			if latest, exists, _ := c.pods.Get(pod); exists && (whole || latest != pod) {
				c.tend(latest.(*corev1.Pod))
			}
		}()
		return true
	})
}

func (c *Collector) podsOf(service string) (pods []*corev1.Pod) {
	found, _ := c.pods.ByIndex(byService, service)
	for _, obj := range found {
		pods = append(pods, obj.(*corev1.Pod))
	}
	return pods
}

// takeTurn waits for another request that catches up on the service, as that holds its cursors.
func (c *Collector) takeTurn(ctx context.Context, service string) (end func()) {
	for {
		c.mu.Lock()
		other, own := c.catchingUp[service], make(chan struct{})
		if other == nil {
			c.catchingUp[service] = own
			c.mu.Unlock()
			return func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				delete(c.catchingUp, service)
				close(own)
			}
		}
		c.mu.Unlock()
		select {
		case <-other:
		case <-ctx.Done():
			return func() {}
		}
	}
}

// catchUp stores what a service's containers have written so far, in the order of time.
func (c *Collector) catchUp(ctx context.Context, service string) {
	ctx, cancel := context.WithTimeout(ctx, catchUpPatience)
	defer cancel()
	defer c.takeTurn(ctx, service)()
	var gathering sync.Mutex
	var entries []entry
	size := 0
	flush := func() {
		slices.SortStableFunc(entries, func(a, b entry) int { return a.time.Compare(b.time) })
		for _, e := range entries {
			c.store.Append(e.source, e.time, e.text)
		}
		entries, size = nil, 0
	}
	gather := func(e entry) {
		gathering.Lock()
		defer gathering.Unlock()
		entries, size = append(entries, e), size+len(e.text)+256
		if size > maxSorted {
			flush()
		}
	}
	var reads []func() error
	var held []*cursor
	c.mu.Lock()
	for _, pod := range c.podsOf(service) {
		c.eachIdle(pod, func(at *cursor, status *corev1.ContainerStatus) bool {
			held, reads = append(held, at), append(reads, func() error {
				c.read(ctx, pod, status, at, false, gather)
				return nil
			})
			return true
		})
	}
	c.mu.Unlock()
	var readers errgroup.Group
	readers.SetLimit(8)
	for _, read := range reads {
		readers.Go(read)
	}
	_ = readers.Wait()
	flush()
	for _, at := range held {
		c.release(at)
	}
}

func (c *Collector) tendAll(service string) {
	for _, pod := range c.podsOf(service) {
		c.tend(pod)
	}
}

func (c *Collector) addFollowers(service string, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.followers[service] += n; c.followers[service] > 0 {
		return
	}
	delete(c.followers, service)
	for _, pod := range c.podsOf(service) {
		for _, at := range c.cursors[pod.UID] {
			if at.cancel != nil && pod.DeletionTimestamp == nil {
				at.cancel()
			}
		}
	}
}

// Before brings the store up to date for a handler of logs, and keeps it so while that runs. The
// pattern must name the service's {namespace} and {name}.
func (c *Collector) Before(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		service := r.PathValue("namespace") + "/" + r.PathValue("name")
		c.catchUp(r.Context(), service)
		if follow, _ := strconv.ParseBool(r.URL.Query().Get("follow")); follow { // next refuses a bad value
			c.addFollowers(service, 1)
			defer c.addFollowers(service, -1)
		}
		c.tendAll(service)
		next.ServeHTTP(w, r)
	}
}
