package config

import (
	"context"
	"crypto/tls"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rouse.dev/rouse/internal/certs"
	"rouse.dev/rouse/internal/settings"
)

// CopyLabel marks a TLS Secret that repeats a host's certificate for a proxy, and is not for all to use.
const CopyLabel = "rouse.dev/copy"

func (l *Live) readCertificates(ctx context.Context) error {
	var secrets corev1.SecretList
	if err := l.client.List(ctx, &secrets, client.InNamespace(settings.Namespace)); err != nil {
		return err
	}
	var shared []*tls.Certificate
	offered, now := map[types.UID][]*tls.Certificate{}, time.Now()
	for i := range secrets.Items {
		secret := &secrets.Items[i]
		if secret.Type != corev1.SecretTypeTLS || secret.Labels[CopyLabel] != "" {
			continue
		}
		cert, err := certs.Parse(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
		if err == nil {
			err = certs.CheckDates(cert, now)
		}
		if err != nil {
			l.followers.Events.Eventf(secret, corev1.EventTypeWarning, "InvalidCertificate", "The gateway cannot use this Secret now: %v", err)
		}
		offered[secret.UID] = offer(cert, l.offered[secret.UID], now)
		shared = append(shared, offered[secret.UID]...)
	}
	l.offered = offered
	l.followers.Certificates(shared)
	return nil
}

// offer returns what the gateway may choose from for one Secret: its certificate, which is nil if
// damaged, and one from before that works while that one does not. It returns two at most.
func offer(cert *tls.Certificate, before []*tls.Certificate, now time.Time) []*tls.Certificate {
	if cert == nil {
		return before
	}
	if certs.CheckDates(cert, now) != nil {
		for _, old := range before {
			if certs.CheckDates(old, now) == nil {
				return []*tls.Certificate{cert, old}
			}
		}
	}
	return []*tls.Certificate{cert}
}
