package serving

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/image"
	"rouse.dev/rouse/internal/workload"
)

const (
	// maxLookups bounds the questions that registries are asked at one time.
	maxLookups = 32
	// pinPatience is how long a reconcile waits for a look-up. A loaded image takes far less, and
	// is spared a status that says it is being resolved.
	pinPatience = 10 * time.Millisecond
	// A failed look-up is tried again after a pause that doubles between these bounds.
	minPinPause, maxPinPause = 2 * time.Second, 5 * time.Minute
)

// A pinner resolves tags to digests away from the controller's workers, so that a slow registry
// holds up no other revision.
type pinner struct {
	*Controllers
	finished func(client.ObjectKey)
	slots    chan struct{}
	ctx      context.Context
	cancel   context.CancelFunc
	tasks    sync.WaitGroup

	mu      sync.Mutex
	lookups map[client.ObjectKey]*lookup // one for each Revision whose status has no digests
}

// A lookup is one try at all the images of a revision.
type lookup struct {
	uid      types.UID
	failures int
	done     chan struct{}
	// These are set before done is closed.
	digests []servingv1.ContainerStatus
	err     error
	ended   time.Time
	// outdated says that an image or a Secret has come since the try began. The pinner's lock guards it.
	outdated bool
}

func newPinner(c *Controllers, finished func(client.ObjectKey)) *pinner {
	p := &pinner{Controllers: c, finished: finished, slots: make(chan struct{}, maxLookups), lookups: map[client.ObjectKey]*lookup{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// Start makes the manager the owner of the look-ups.
func (p *pinner) Start(ctx context.Context) error {
	<-ctx.Done()
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.tasks.Wait()
	return nil
}

func pinned(revision *servingv1.Revision) bool {
	status := &revision.Status
	return len(status.ContainerStatuses) == len(revision.Spec.Containers) && len(status.InitContainerStatuses) == len(revision.Spec.InitContainers) &&
		!slices.ContainsFunc(slices.Concat(status.ContainerStatuses, status.InitContainerStatuses), func(s servingv1.ContainerStatus) bool { return s.ImageDigest == "" })
}

func imagesOf(revision *servingv1.Revision) (images []string) {
	if pinned(revision) {
		for _, status := range slices.Concat(revision.Status.InitContainerStatuses, revision.Status.ContainerStatuses) {
			images = append(images, status.ImageDigest)
		}
		return images
	}
	for _, container := range workload.Containers(&revision.Spec) {
		images = append(images, container.Image)
	}
	return images
}

// pin writes a revision's digests into its status, or else why there are none yet. It returns the
// time until the next try, or 0. A result is kept until forget, so that a tag is resolved once.
func (p *pinner) pin(revision *servingv1.Revision) (retry time.Duration) {
	l := p.current(revision)
	resolving := unknown("ResolvingDigests", "")
	select {
	case <-l.done:
	case <-time.After(pinPatience):
		if !settled(revision) {
			judge(revision, resolving, unknown("", ""))
		}
		return 0
	}
	if l.err != nil {
		judge(revision, resolving, failed("ContainerMissing", "The image cannot be fetched: %v.", l.err))
		if !reachable(revision) {
			return 0
		}
		return max(time.Until(l.nextTry()), time.Millisecond)
	}
	inits := len(revision.Spec.InitContainers)
	revision.Status.InitContainerStatuses, revision.Status.ContainerStatuses = slices.Clone(l.digests[:inits]), slices.Clone(l.digests[inits:])
	if !revision.IsReady() { // as one may be that Knative has left without digests
		judge(revision, unknown("Deploying", ""), unknown("Deploying", ""))
	}
	return 0
}

func (l *lookup) nextTry() time.Time {
	return l.ended.Add(min(minPinPause<<min(l.failures, 16), maxPinPause))
}

// current returns a revision's look-up, and begins one if there is none or another try is due.
func (p *pinner) current(revision *servingv1.Revision) *lookup {
	p.mu.Lock()
	defer p.mu.Unlock()
	key, next := client.ObjectKeyFromObject(revision), &lookup{uid: revision.UID, done: make(chan struct{})}
	if last := p.lookups[key]; last != nil && last.uid == revision.UID {
		select {
		case <-last.done:
		default:
			return last
		}
		if last.err == nil || !last.outdated && time.Now().Before(last.nextTry()) {
			return last
		}
		next.failures = last.failures + 1
	}
	if p.ctx.Err() != nil {
		return next
	}
	p.lookups[key], revision = next, revision.DeepCopy()
	p.tasks.Go(func() {
		next.digests, next.err = p.resolve(revision)
		next.ended = time.Now()
		if p.ctx.Err() == nil { // a stop is no failure of the image
			close(next.done)
			p.finished(key)
		}
	})
	return next
}

func (p *pinner) resolve(revision *servingv1.Revision) (digests []servingv1.ContainerStatus, err error) {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-p.ctx.Done():
		return nil, p.ctx.Err()
	}
	secrets := workload.PullSecrets(revision, loop.Sources{Cache: p.client})
	if p.PullSecrets != nil {
		secrets = p.PullSecrets(p.ctx, revision)
	}
	for _, container := range workload.Containers(&revision.Spec) {
		ctx, cancel := context.WithTimeout(p.ctx, p.Settings().Deployment.DigestResolutionTimeout)
		digest, err := p.Pin(ctx, container.Image, image.Access{DockerConfigs: secrets, Never: container.ImagePullPolicy == corev1.PullNever})
		cancel()
		if err != nil {
			return nil, err
		}
		digests = append(digests, servingv1.ContainerStatus{Name: container.Name, ImageDigest: digest})
	}
	return digests, nil
}

func (p *pinner) forget(key client.ObjectKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.lookups, key)
}

// retry has a revision try again at once if its present look-up fails, or has failed.
func (p *pinner) retry(key client.ObjectKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.lookups[key]; l != nil {
		l.outdated = true
		p.finished(key)
	}
}

func (p *pinner) retryAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, l := range p.lookups {
		l.outdated = true
		p.finished(key)
	}
}
