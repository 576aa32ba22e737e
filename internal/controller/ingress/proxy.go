package ingress

import (
	"context"
	"crypto/x509"
	"encoding/pem"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rouse.dev/rouse/internal/backend/kube"
	"rouse.dev/rouse/internal/controller/config"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/settings"
)

// The gateways' Service for proxies. Its two ports differ only in their appProtocol.
const (
	service                 = "rouse-proxied"
	httpPort, h2cPort int64 = 80, 81
)

func copyName(host string) string { return "rouse-copy-" + digest(host) }

func ingressFor(host, class string, port int64, secure bool) object {
	path := object{"path": "/", "pathType": "Prefix", "backend": object{"service": object{"name": service, "port": object{"number": port}}}}
	rule := object{"http": object{"paths": []any{path}}}
	if host != gateway.AnyHost {
		rule["host"] = host
	}
	spec := object{"ingressClassName": class, "rules": []any{rule}}
	if secure {
		spec["tls"] = []any{object{"hosts": []any{host}, "secretName": copyName(host)}}
	}
	return spec
}

// routeFor leaves TLS out, as that is for the Gateway's listeners.
func routeFor(host, parentNamespace, parent string, port int64) object {
	spec := object{
		"parentRefs": []any{object{"namespace": parentNamespace, "name": parent}},
		"rules":      []any{object{"backendRefs": []any{object{"name": service, "port": port}}}},
	}
	if host != gateway.AnyHost {
		spec["hostnames"] = []any{host}
	}
	return spec
}

// copyCertificate puts a host's certificate where its Ingress can name it, whichever namespace it is from.
func (c *Controller) copyCertificate(ctx context.Context, ingress *unstructured.Unstructured) error {
	host := ingress.GetName()
	stored, err := loop.Find[corev1.Secret](ctx, c.client, settings.Namespace, copyName(host))
	cert := c.Certificates.Serving(host)
	switch {
	case err != nil, cert == nil && stored == nil:
		return err
	case cert == nil:
		return client.IgnoreNotFound(c.client.Delete(ctx, stored))
	}
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	if err != nil {
		return err
	}
	var chain []byte
	for _, der := range cert.Certificate {
		chain = append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	want := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: settings.Namespace, Name: copyName(host), Labels: map[string]string{kube.ManagedLabel: kube.Managed, config.CopyLabel: "true"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: ingress.GetAPIVersion(), Kind: ingress.GetKind(), Name: host, UID: ingress.GetUID()}},
		},
		Type: corev1.SecretTypeTLS,
		Data: map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})},
	}
	if stored == nil {
		return c.client.Create(ctx, want)
	}
	if equality.Semantic.DeepEqual([]any{stored.Data, stored.OwnerReferences}, []any{want.Data, want.OwnerReferences}) {
		return nil
	}
	return c.client.Update(ctx, want)
}
