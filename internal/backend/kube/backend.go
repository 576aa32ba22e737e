// Package kube runs instances as Pods that their Revision owns. An instance is a series of them: when
// one is evicted or its node is lost, the next takes its place.
package kube

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"net/netip"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/settings"
	"rouse.dev/rouse/internal/sidecar"
)

// ManagedLabel has the value Managed on what Rouse makes on a cluster and removes when it is uninstalled.
const ManagedLabel, Managed = "app.kubernetes.io/managed-by", "rouse"

const (
	byRevision = "revision"
	// apiPatience allows for the admission webhooks of others.
	apiPatience = 35 * time.Second
	maxBackoff  = 10 * time.Second
)

// Options connect the backend to the cluster.
type Options struct {
	Client kubernetes.Interface
	// Pods has those that IsInstance accepts, whole but for their managed fields.
	Pods     cache.SharedIndexInformer
	Settings func() *settings.Settings
	// Image has the sidecar, and Notify is the URL for its notices.
	Image, Notify string
	// Secret is what every instance's keys are derived from.
	Secret []byte
	// Finish completes a Pod, as with a function's code. It does no I/O.
	Finish func(*corev1.Pod, *servingv1.Revision)
	// Located tells of a Pod's address before its status does. It must not block.
	Located func(pod types.NamespacedName, address string)
	Warn    func(revision *servingv1.Revision, reason, message string)
}

// A Backend is that of the leading controller. Its goroutines end with the process, and the Pods stay.
type Backend struct {
	Options
	shown metrics // of the revisions that do not scale on theirs

	mu    sync.Mutex
	lives map[types.NamespacedName]*life // the Pods that belong to an instance, or are being removed
	open  bool
}

// IsInstance tells an instance's Pod from all others, Knative's included.
func IsInstance(pod *corev1.Pod) bool {
	return pod.Labels[ManagedLabel] == Managed && pod.Labels[servingv1.RevisionUIDLabel] != ""
}

// New returns a backend that changes nothing until it is asked for a launcher.
func New(options Options) (*Backend, error) {
	b := &Backend{Options: options, lives: map[types.NamespacedName]*life{}}
	err := b.Pods.AddIndexers(cache.Indexers{byRevision: func(obj any) ([]string, error) {
		pod := obj.(*corev1.Pod)
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && IsInstance(pod) {
			return []string{pod.Namespace + "/" + string(owner.UID)}, nil
		}
		return nil, nil
	}})
	if err != nil {
		return nil, err
	}
	_, err = b.Pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { b.observe(obj.(*corev1.Pod)) },
		UpdateFunc: func(_, obj any) { b.observe(obj.(*corev1.Pod)) },
		DeleteFunc: func(obj any) {
			name, _ := cache.DeletionHandlingObjectToName(obj)
			if l := b.find(name.AsNamespacedName()); l != nil {
				l.update(func() { l.gone = true })
			}
		},
	})
	return b, err
}

// Open says that every stored revision has its launcher. From then on a Pod that belongs to no instance
// is removed: an earlier leader made it in its last moment, or with other keys.
func (b *Backend) Open() {
	b.mu.Lock()
	b.open = true
	b.mu.Unlock()
	for _, obj := range b.Pods.GetStore().List() {
		if pod := obj.(*corev1.Pod); b.find(nameOf(pod)) == nil {
			b.observe(pod)
		}
	}
}

func nameOf(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}

func (b *Backend) find(name types.NamespacedName) *life {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lives[name]
}

func (b *Backend) observe(pod *corev1.Pod) {
	if !IsInstance(pod) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if l := b.lives[nameOf(pod)]; l != nil {
		l.see(pod)
	} else if b.open && pod.DeletionTimestamp == nil {
		l = b.beginLocked(nameOf(pod), plainOnly, false)
		l.mayServe = true
		go b.remove(l, false)
	}
}

func (b *Backend) beginLocked(name types.NamespacedName, hop hop, kubeletDecides bool) *life {
	b.lives[name] = &life{name: name, key: b.derive("gateway", name), hop: hop, kubeletDecides: kubeletDecides, changed: make(chan struct{}, 1)}
	return b.lives[name]
}

func (b *Backend) derive(purpose string, pod types.NamespacedName) string {
	mac := hmac.New(sha256.New, b.Secret)
	mac.Write([]byte(purpose + "/" + pod.String()))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// ServeHTTP takes a sidecar's notice. Its token is good for that Pod alone.
func (b *Backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var notice sidecar.Notice
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 16<<10)).Decode(&notice)
	name := types.NamespacedName{Namespace: notice.Namespace, Name: notice.Pod}
	if err != nil || !hmac.Equal([]byte(notice.Token), []byte(b.derive("sidecar", name))) {
		http.Error(w, "only an instance's sidecar may send a notice", http.StatusForbidden)
		return
	}
	if address, err := netip.ParseAddr(notice.Address); err != nil || !address.IsGlobalUnicast() {
		http.Error(w, "the notice has no address of a Pod", http.StatusBadRequest)
		return
	}
	if l := b.find(name); l != nil && l.hear(notice) {
		b.Located(name, notice.Address)
	}
	w.WriteHeader(http.StatusNoContent)
}

// call bounds one request to the API server.
func call(parent context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(parent, apiPatience)
	defer cancel()
	return request(ctx)
}
