package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/settings"
)

const (
	keysName = "rouse-keys"
	// ownStorage is the Service of rouse-events.
	ownStorage = "tls://rouse-events:4222"
)

// facts are what a replica must know of its installation.
type facts struct {
	// image is the replica's own, so Kustomize's or a mirror's name for it also holds for sidecars.
	image string
	// The Services' addresses. A Pod with a DNS policy of its own could not resolve their names.
	controller, store string
	// The secrets: of the gateways' link, of the instances' keys, and of the store's tokens.
	link, instances, storeKey []byte
	storage                   link.Storage
}

func learn(ctx context.Context, kube kubernetes.Interface, pod, nats string) (f facts, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	core := kube.CoreV1()
	self, err := core.Pods(settings.Namespace).Get(ctx, pod, metav1.GetOptions{})
	if err != nil {
		return f, err
	}
	for _, container := range self.Spec.Containers {
		if container.Name == "controller" {
			f.image = container.Image
		}
	}
	for name, origin := range map[string]*string{"rouse-controller": &f.controller, "rouse-store": &f.store} {
		service, err := core.Services(settings.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return f, err
		}
		*origin = "http://" + net.JoinHostPort(service.Spec.ClusterIP, "80")
	}
	for _, version := range []string{
		"serving.knative.dev/v1", "serving.knative.dev/v1beta1", "networking.internal.knative.dev/v1alpha1",
		"kubeless.io/v1beta1", "eventing.knative.dev/v1", "sources.knative.dev/v1",
	} {
		if err := kube.Discovery().RESTClient().Get().AbsPath("/apis", version).Do(ctx).Error(); err != nil {
			return f, fmt.Errorf("the CRDs of %s are not served: %w", version, err)
		}
	}
	secrets := core.Secrets(settings.Namespace)
	keys, err := ensureKeys(ctx, secrets)
	if err != nil {
		return f, err
	}
	f.link, f.instances, f.storeKey = keys["link"], keys["instances"], keys["store"]
	if nats == "" {
		f.storage = link.Storage{URL: ownStorage, Key: keys["events"]}
		return f, nil
	}
	login, err := secrets.Get(ctx, link.StorageSecret, metav1.GetOptions{})
	if f.storage.URL = nats; err == nil {
		f.storage.Secret = login.Data
	}
	return f, client.IgnoreNotFound(err)
}

// ensureKeys adds those that are missing, as after an upgrade. Of two replicas that do so, one fails.
func ensureKeys(ctx context.Context, secrets typedcore.SecretInterface) (map[string][]byte, error) {
	keys, err := secrets.Get(ctx, keysName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		keys = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: keysName}}
	} else if err != nil {
		return nil, err
	}
	keys.StringData = map[string]string{}
	for _, name := range []string{"link", "instances", "store", "events"} {
		if key, found := keys.Data[name]; !found {
			keys.StringData[name] = rand.Text() + rand.Text()
		} else if len(key) < 16 {
			return nil, fmt.Errorf("%s in the Secret %s has under 16 bytes: delete the Secret to have it made anew", name, keysName)
		}
	}
	if keys.ResourceVersion == "" {
		keys, err = secrets.Create(ctx, keys, metav1.CreateOptions{})
	} else if len(keys.StringData) > 0 {
		keys, err = secrets.Update(ctx, keys, metav1.UpdateOptions{})
	}
	if err != nil {
		return nil, err
	}
	return keys.Data, nil
}

// clusterDomain reads the kubelet's from the search list that it has given the Pod.
func clusterDomain() string {
	text, _ := os.ReadFile("/etc/resolv.conf")
	for word := range strings.FieldsSeq(string(text)) {
		if domain, found := strings.CutPrefix(word, settings.Namespace+".svc."); found {
			return strings.TrimSuffix(domain, ".")
		}
	}
	return "cluster.local"
}
