package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"rouse.dev/rouse/internal/settings"
)

const keysName = "rouse-keys"

// facts are what a replica must know of its installation.
type facts struct {
	// image is the replica's own, so Kustomize's or a mirror's name for it also holds for sidecars.
	image string
	// The Services' addresses. A Pod with a DNS policy of its own could not resolve their names.
	controller, store string
	// The secrets: of the gateways' link, of the instances' keys, and of the store's tokens.
	link, instances, storeKey []byte
}

func learn(ctx context.Context, kube kubernetes.Interface, pod string) (f facts, err error) {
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
	for _, version := range []string{"serving.knative.dev/v1", "serving.knative.dev/v1beta1", "networking.internal.knative.dev/v1alpha1", "kubeless.io/v1beta1"} {
		if err := kube.Discovery().RESTClient().Get().AbsPath("/apis", version).Do(ctx).Error(); err != nil {
			return f, fmt.Errorf("the CRDs of %s are not served: %w", version, err)
		}
	}
	keys, err := core.Secrets(settings.Namespace).Get(ctx, keysName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		keys, err = core.Secrets(settings.Namespace).Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: keysName},
			StringData: map[string]string{"link": rand.Text() + rand.Text(), "instances": rand.Text() + rand.Text(), "store": rand.Text() + rand.Text()},
		}, metav1.CreateOptions{})
	}
	if err != nil {
		return f, err
	}
	f.link, f.instances, f.storeKey = keys.Data["link"], keys.Data["instances"], keys.Data["store"]
	if min(len(f.link), len(f.instances), len(f.storeKey)) < 16 {
		return f, errors.New("the Secret " + keysName + " needs link, instances and store, each of 16 bytes or more: delete it to have it made anew")
	}
	return f, nil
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
