//go:build linux && !cluster

package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/image/pack"
	"rouse.dev/rouse/internal/testenv"
)

// A churn makes writes of every kind at once, each with a new number, and notes those that are acknowledged.
type churn struct {
	u       *user
	c       *collector
	numbers atomic.Int64

	mu     sync.Mutex
	ledger ledger
}

// A ledger has the numbers of acknowledged writes by their kind, in order.
type ledger map[string][]int

func (l ledger) last(kind string) int { return l[kind][len(l[kind])-1] }

func (l ledger) String() (text string) {
	for _, kind := range slices.Sorted(maps.Keys(l)) {
		text += fmt.Sprintf(" %s:%d", kind, len(l[kind]))
	}
	return text
}

const churnedImage = "dev.local/churned"

// newChurn returns when it has made one write of each kind.
func newChurn(u *user, c *collector) *churn {
	u.t.Helper()
	ch := &churn{u: u, c: c, ledger: ledger{}}
	u.apply(annotated(c.forwarder("job", "done"), "rouse.dev/async: 'true', rouse.dev/async-retry: '1000'") + "---\n" + publicBroker + triggerOf("feed", "job", "delivery: {retry: 1000, backoffPolicy: linear, backoffDelay: PT0.5S}"))
	u.untilTriggers("feed")
	for kind, write := range ch.writes() {
		u.must(ch.attempt(u.t.Context(), kind, write))
	}
	return ch
}

func (ch *churn) writes() map[string]func(ctx context.Context, n int) error {
	return map[string]func(context.Context, int) error{
		"secret": ch.storeSecret, "apply": ch.roll, "build": ch.deploySource, "image": ch.loadImage,
		"call": func(ctx context.Context, n int) error { return ch.send(ctx, "job", n, "Prefer", "respond-async") },
		"event": func(ctx context.Context, n int) error {
			return ch.send(ctx, "default-broker", n, "ce-specversion", "1.0", "ce-id", strconv.Itoa(n), "ce-type", "churn", "ce-source", "/tests")
		},
	}
}

// attempt waits for a deploy to serve, so that most of them get past their first steps.
func (ch *churn) attempt(ctx context.Context, kind string, write func(context.Context, int) error) error {
	n := int(ch.numbers.Add(1))
	if err := write(ctx, n); err != nil {
		return fmt.Errorf("%s %d: %w", kind, n, err)
	}
	ch.mu.Lock()
	ch.ledger[kind] = append(ch.ledger[kind], n)
	ch.mu.Unlock()
	for name := map[string]string{"apply": "rolling", "build": "built"}[kind]; name != "" && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if serves, _ := ch.number(ctx, name); serves >= n {
			break
		}
	}
	return nil
}

// start goes on until stop, which returns the failures. Prunes and plain requests come beside the writes.
func (ch *churn) start() (stop func() error) {
	ctx, cancel := context.WithCancel(ch.u.t.Context())
	var workers sync.WaitGroup
	failures := make(chan error, 1)
	repeat := func(pace time.Duration, do func() error) {
		workers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pace) {
				if err := do(); err != nil && ctx.Err() == nil {
					select {
					case failures <- err:
					default:
					}
				}
			}
		})
	}
	for kind, write := range ch.writes() {
		repeat(40*time.Millisecond, func() error { return ch.attempt(ctx, kind, write) })
	}
	repeat(300*time.Millisecond, func() error {
		if output, err := ch.u.try("", "rouse", "image", "prune"); !strings.Contains(output, "a backup is copying") {
			return err
		}
		return nil
	})
	for _, name := range []string{"rolling", "built"} {
		repeat(5*time.Millisecond, func() error {
			_, err := ch.number(ctx, name)
			return err
		})
	}
	stop = sync.OnceValue(func() error {
		cancel()
		workers.Wait()
		close(failures)
		return <-failures
	})
	ch.u.t.Cleanup(func() { _ = stop() })
	return stop
}

func (ch *churn) acknowledged() ledger {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return maps.Clone(ch.ledger)
}

// storeSecret is not cut short, since the API logs that as an error.
func (ch *churn) storeSecret(_ context.Context, n int) error {
	return ch.u.client.Create(ch.u.t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: ch.u.namespace, Name: fmt.Sprint("secret-", n)},
		Data:       map[string][]byte{"n": fmt.Append(nil, n)},
	})
}

func (ch *churn) roll(_ context.Context, n int) error {
	_, err := ch.u.try(greeting("rolling", strconv.Itoa(n)), "rouse", "apply", "--wait=false", "-f", "-")
	return err
}

// deploySource makes one that is too large to go inline.
func (ch *churn) deploySource(_ context.Context, n int) error {
	dir, noise := filepath.Join(ch.u.dir, "built"), make([]byte, 200<<10)
	_, _ = rand.Read(noise)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/noise", noise, 0o600),
		os.WriteFile(dir+"/main.py", []byte(returning(fmt.Sprintf("'Hello %d!'", n))), 0o600)); err != nil {
		return err
	}
	_, err := ch.u.try("", "rouse", "deploy", dir, "--wait=false")
	return err
}

func (ch *churn) loadImage(_ context.Context, n int) error {
	var archive bytes.Buffer
	number := strconv.Itoa(n)
	if err := pack.Binary(&archive, churnedImage, built("app"), pack.Options{Env: []string{"TARGET=" + number}, Files: map[string][]byte{"number": []byte(number)}}); err != nil {
		return err
	}
	_, err := ch.u.try(archive.String(), "rouse", "image", "load", "-")
	return err
}

func (ch *churn) post(ctx context.Context, name string, want int, body string, headers ...string) (string, error) {
	via := ch.u.transport()
	defer via.CloseIdleConnections()
	res, text, err := postVia(ctx, via, ch.u.url(name, "/"), body, headers...)
	if err == nil && res.StatusCode != want {
		err = fmt.Errorf("%s answers %s: %s", name, res.Status, text)
	}
	return text, err
}

func (ch *churn) send(ctx context.Context, name string, n int, headers ...string) error {
	_, err := ch.post(ctx, name, http.StatusAccepted, strconv.Itoa(n), headers...)
	return err
}

// number returns the one with which a service greets.
func (ch *churn) number(ctx context.Context, name string) (n int, err error) {
	text, err := ch.post(ctx, name, http.StatusOK, "")
	if err == nil {
		_, err = fmt.Sscanf(text, "Hello %d!", &n)
	}
	return n, err
}

// expectStored checks that a server has all of a ledger but for its events, and that what it has comes to serve.
func (ch *churn) expectStored(l ledger) {
	u := ch.u
	u.t.Helper()
	var secrets corev1.SecretList
	u.must(u.client.List(u.t.Context(), &secrets, client.InNamespace(u.namespace)))
	stored := map[string]string{}
	for _, secret := range secrets.Items {
		stored[secret.Name] = string(secret.Data["n"])
	}
	for _, n := range l["secret"] {
		equal(u.t, "an acknowledged Secret", stored[fmt.Sprint("secret-", n)], strconv.Itoa(n))
	}

	// This also keeps the image from the next prune.
	u.run("rouse", "deploy", churnedImage, "--timeout", "3m")
	equal(u.t, "the image's file", "Hello "+u.get("churned", "/read?path=/number")+"!\n", u.get("churned", "/"))
	for kind, name := range map[string]string{"apply": "rolling", "build": "built", "image": "churned"} {
		testenv.Eventually(u.t, func() error {
			n, err := ch.number(u.t.Context(), name)
			if service := u.service(name); err == nil && (n < l.last(kind) || !service.IsReady()) {
				err = fmt.Errorf("%s serves %d, and %d was acknowledged: %+v", name, n, l.last(kind), service.Status.Conditions)
			}
			return err
		})
	}
	u.until("the function's last source is built", func() bool { return u.storedFunction("built").IsReady() })
	var revisions servingv1.RevisionList
	u.must(u.client.List(u.t.Context(), &revisions, client.InNamespace(u.namespace)))
	for _, revision := range revisions.Items {
		if artifact, ok := strings.CutPrefix(revision.Annotations["rouse.dev/artifact"], "sha256:"); ok {
			_, err := os.Stat(filepath.Join(u.data(), "functions", u.namespace, "artifacts", artifact, "artifact.json"))
			u.must(err)
		}
	}
}

// expectDelivered waits for the calls and events of a ledger.
func (ch *churn) expectDelivered(l ledger) {
	ch.u.t.Helper()
	testenv.Eventually(ch.u.t, func() error {
		arrived := map[string]bool{}
		for _, call := range ch.c.all() {
			arrived[call.Body] = true
		}
		for _, kind := range []string{"call", "event"} {
			if lost := slices.DeleteFunc(slices.Clone(l[kind]), func(n int) bool { return arrived[strconv.Itoa(n)] }); len(lost) > 0 {
				return fmt.Errorf("of the kind %s, these have not arrived: %v", kind, lost)
			}
		}
		return nil
	})
}

func isRefusal(err error) bool { return apierrors.ReasonForError(err) == "InsufficientStorage" }
