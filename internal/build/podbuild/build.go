package podbuild

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/builder"
	"rouse.dev/rouse/internal/store"
)

// The blobs of a run.
const jobPart, sourcePart, installsPart, artifactPart, resultPart = "job", "source", "installs", "artifact", "result"

// buildResources is where a Function has them, as in Kubeless.
const buildResources = "resources in spec.deployment.spec.template.spec.initContainers[0]"

// A run is one Pod's try at a build.
type run struct {
	*Builds
	request  *build.Request
	function string
	pods     typedcorev1.PodInterface
	output   io.Writer
	// id is empty until there are blobs, and pod is nil until there is one.
	id  string
	pod *corev1.Pod
	// copied is how much of the Pod's log the output has.
	copied int64
}

func (r *run) blob(part string) store.Blob {
	return store.Name(r.request.Namespace, store.Builds, r.id+"."+part)
}

// handedOver reports whether a build's context has ended because the controller stops.
func handedOver(ctx context.Context) bool { return errors.Is(context.Cause(ctx), build.ErrStopping) }

// Build returns the artifact of a request, and has a Pod make it if need be. It adopts the Pod that an
// earlier leader has left, and leaves its own if ctx ends with build.ErrStopping.
func (b *Builds) Build(ctx context.Context, site build.Site, request *build.Request, output io.Writer) (*build.Artifact, error) {
	release, err := b.hold(ctx, function{request.Namespace, site.Function.Name})
	if err != nil {
		return nil, err
	}
	defer release()
	r := &run{Builds: b, request: request, function: site.Function.Name, pods: b.client.CoreV1().Pods(request.Namespace), output: output}
	limited, cancel := context.WithTimeoutCause(ctx, maxLife, fmt.Errorf("the build's Pod had no result after %v: check its output and its node", maxLife))
	defer cancel()
	artifact, err := r.build(limited, b.buildPod(site, request))
	if err != nil && limited.Err() != nil {
		err = context.Cause(limited)
	}
	if err == nil || !handedOver(ctx) {
		r.tidy(ctx)
	}
	return artifact, err
}

// hold waits for a function's cancelled build, which could otherwise delete the Pod of the next.
func (b *Builds) hold(ctx context.Context, f function) (release func(), err error) {
	own := make(chan struct{})
	for {
		b.mu.Lock()
		earlier := b.running[f]
		if earlier == nil {
			b.running[f] = own
		}
		b.mu.Unlock()
		if earlier == nil {
			return func() {
				b.mu.Lock()
				defer b.mu.Unlock()
				delete(b.running, f)
				close(own)
			}, nil
		}
		select {
		case <-earlier:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (r *run) build(ctx context.Context, want *corev1.Pod) (artifact *build.Artifact, err error) {
	source := &r.request.Source
	name := r.request.Name()
	if name == "" && source.Inline != nil {
		return nil, build.ChecksumError{Got: build.Checksum(source.Inline), Want: source.Checksum}
	}
	if err := r.adopt(ctx, want); err != nil {
		return nil, build.PlaceError{Err: fmt.Errorf("the function's build Pods cannot be listed: %w", err)}
	}
	if r.pod == nil {
		if artifact, err := r.start(ctx, want, name); artifact != nil || err != nil {
			return artifact, err
		}
	}
	result, err := r.await(ctx)
	if err != nil {
		return nil, err
	}
	// The work is done, so it is worth waiting for the store for as long as the build may last.
	err = store.Retry(ctx, maxLife, func() (err error) {
		artifact, err = r.publish(ctx, result)
		return err
	})
	return artifact, err
}

// adopt takes the Pod that is doing this build, if there is one, and deletes those for earlier specs.
func (r *run) adopt(ctx context.Context, want *corev1.Pod) error {
	for {
		list, err := r.pods.List(ctx, metav1.ListOptions{LabelSelector: managedByLabel + "=" + managedBy + "," + buildLabel + "=" + r.function})
		if err != nil {
			return err
		}
		inTheWay := false
		for i := range list.Items {
			pod := &list.Items[i]
			if id := pod.Annotations[runAnnotation]; pod.Name == want.Name && pod.DeletionTimestamp == nil && store.Name(pod.Namespace, store.Builds, id).Valid() {
				r.pod, r.id = pod, id
				continue
			}
			inTheWay = inTheWay || pod.Name == want.Name
			_ = r.delete(ctx, pod) // or else at the next collection
		}
		if !inTheWay {
			return nil
		}
		if !sleep(ctx, poll) {
			return ctx.Err()
		}
	}
}

// start creates the Pod, unless the store has the artifact.
func (r *run) start(ctx context.Context, pod *corev1.Pod, name string) (artifact *build.Artifact, err error) {
	var hasSource bool
	err = store.Retry(ctx, brief, func() (err error) {
		artifact, hasSource, err = r.lookUp(ctx, name)
		return err
	})
	switch source := &r.request.Source; {
	case err != nil:
		return nil, build.PlaceError{Err: err}
	case artifact != nil:
		return artifact, nil
	case !hasSource && source.Inline == nil && source.URL == "":
		return nil, build.NoUpload(source.Checksum)
	}
	r.id = strings.ToLower(rand.Text())
	link, err := r.storeJob(ctx, hasSource)
	if err != nil {
		return nil, build.PlaceError{Err: err}
	}
	pod.Annotations[runAnnotation], pod.Spec.Containers[0].Args = r.id, []string{link.URL, link.Token}
	// A cancelled request might make the Pod all the same, and nothing would know to delete it.
	creating, cancel := context.WithTimeout(context.WithoutCancel(ctx), brief)
	defer cancel()
	created, err := r.pods.Create(creating, pod, metav1.CreateOptions{})
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "quota") {
		err = fmt.Errorf("%w; raise the quota, or set the build's %s", err, buildResources)
	}
	if err != nil {
		return nil, build.PlaceError{Err: fmt.Errorf("the build's Pod cannot be created: %w", err)}
	}
	r.pod = created
	return nil, nil
}

// lookUp returns the artifact of a name, or else whether the store has its source. The name may be empty.
func (r *run) lookUp(ctx context.Context, name string) (artifact *build.Artifact, hasSource bool, err error) {
	if name == "" {
		return nil, false, nil
	}
	namespace, source := r.request.Namespace, &r.request.Source
	if artifact, err = r.record(ctx, namespace, name); artifact != nil || err != nil || source.Inline != nil {
		return artifact, false, err
	}
	if err = r.store.Has(ctx, store.Name(namespace, store.Sources, source.Checksum)); errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	return nil, err == nil, err
}

// storeJob returns the link by which the Pod finds its job, and in that all of its other links.
func (r *run) storeJob(ctx context.Context, hasSource bool) (store.Link, error) {
	namespace, until := r.request.Namespace, time.Now().Add(2*maxLife)
	get := func(blob store.Blob) store.Link { return r.store.Grant(http.MethodGet, blob, until) }
	put := func(part string) store.Link { return r.store.Grant(http.MethodPut, r.blob(part), until) }
	job := builder.Job{Request: *r.request, Runtime: r.request.Runtime.Name, Installs: get(store.Name(namespace, store.Installs, r.function))}
	if hasSource {
		job.Source = get(store.Name(namespace, store.Sources, r.request.Source.Checksum))
	}
	job.Made.Source, job.Made.Installs = put(sourcePart), put(installsPart)
	job.Made.Artifact, job.Made.Result = put(artifactPart), put(resultPart)
	return get(r.blob(jobPart)), store.Retry(ctx, brief, func() error { return r.putJSON(ctx, r.blob(jobPart), job) })
}

func (b *Builds) putJSON(ctx context.Context, blob store.Blob, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, brief)
	defer cancel()
	return b.store.Link(blob).Put(ctx, bytes.NewReader(text))
}

// tidy deletes the Pod and its blobs. A collection finds what it cannot.
func (r *run) tidy(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), brief)
	defer cancel()
	// A Pod that stays will be adopted, and needs its blobs.
	if r.id == "" || r.pod != nil && r.delete(ctx, r.pod) != nil {
		return
	}
	for _, part := range []string{jobPart, sourcePart, installsPart, artifactPart, resultPart} {
		_ = r.store.Delete(ctx, r.blob(part))
	}
}

func (b *Builds) delete(ctx context.Context, pod *corev1.Pod) error {
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
	if at := pod.DeletionTimestamp; at != nil {
		if time.Since(at.Time) < brief {
			return nil
		}
		options.GracePeriodSeconds = new(int64(0)) // its node is away, and its name is needed
	}
	err := b.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
