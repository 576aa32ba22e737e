package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/settings"
)

const (
	secretName, secretKey = "rouse-webhook", "lineup.pem"
	// The stored objects are looked at this often, and sooner after a failure.
	period, retry = 10 * time.Second, 500 * time.Millisecond
)

// A Keeper renews the certificate in its Secret, and has the API server trust it. Every replica has
// one, and whichever comes first does the writing.
type Keeper struct {
	// Client must read from the API server itself.
	Client  client.Client
	current atomic.Pointer[lineup]
}

// Run returns when ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	for failures := 0; ; {
		pause := period
		if err := k.keep(ctx); err == nil {
			failures = 0
		} else if pause, failures = retry, failures+1; failures == 20 {
			slog.Warn("cannot keep the webhooks' certificate, and will go on trying", "error", err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// Ready reports whether there is a certificate.
func (k *Keeper) Ready() bool { return k.current.Load() != nil }

// ServerTLS asks for a client's certificate, and leaves its check to FromAPIServer.
func (k *Keeper) ServerTLS() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, ClientAuth: tls.RequestClientCert, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if l := k.current.Load(); l != nil {
			return l.serving(time.Now()), nil
		}
		return nil, errors.New("there is no certificate yet")
	}}
}

// ClientTLS is for a call to another replica that is made now.
func (k *Keeper) ClientTLS() *tls.Config {
	roots := x509.NewCertPool()
	if l := k.current.Load(); l != nil {
		roots.AppendCertsFromPEM(l.bundle())
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, ServerName: ServerName, RootCAs: roots}
}

func (k *Keeper) keep(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, period)
	defer cancel()
	secret, err := loop.Find[corev1.Secret](ctx, k.Client, settings.Namespace, secretName)
	if err != nil {
		return err
	}
	if secret == nil {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: settings.Namespace, Name: secretName}}
	}
	l := decodeLineup(secret.Data[secretKey])
	if known := k.current.Load(); l == nil && known != nil { // a deleted Secret comes back as it was, so no call fails
		l = *known
	}
	if l, err = l.advance(time.Now()); err != nil {
		return err
	}
	if text := l.encode(); !bytes.Equal(text, secret.Data[secretKey]) {
		if secret.Data = map[string][]byte{secretKey: text}; secret.ResourceVersion == "" {
			err = k.Client.Create(ctx, secret)
		} else {
			err = k.Client.Update(ctx, secret)
		}
		if err != nil {
			return err
		}
	}
	k.current.Store(&l)
	bundle := base64.StdEncoding.EncodeToString(l.bundle())
	return errors.Join(
		k.trust(ctx, "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "rouse", bundle),
		k.trust(ctx, "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "rouse", bundle),
		k.trust(ctx, "apiregistration.k8s.io/v1", "APIService", "v1.rouse.dev", bundle),
	)
}

func (k *Keeper) trust(ctx context.Context, version, kind, name, bundle string) error {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": version, "kind": kind}}
	if err := k.Client.Get(ctx, client.ObjectKey{Name: name}, obj); err != nil {
		return err
	}
	places := []any{obj.Object["spec"]}
	hooks, _ := obj.Object["webhooks"].([]any)
	for _, hook := range hooks {
		places = append(places, hook.(map[string]any)["clientConfig"])
	}
	changed := false
	for _, place := range places {
		if fields, ok := place.(map[string]any); ok && fields["caBundle"] != bundle {
			fields["caBundle"], changed = bundle, true
		}
	}
	if !changed {
		return nil
	}
	return k.Client.Update(ctx, obj)
}
