package kube

import (
	"encoding/json"
	"net"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/sidecar"
	"rouse.dev/rouse/internal/upstream"
)

// A hop says how a sidecar can be reached. Every new one can do TLS, so to switch that on replaces no Pod.
// One that is made while it is on can do nothing else, and goes on with it when it is switched off.
type hop int

const (
	plainOnly hop = iota // of a release without TLS
	plainOrTLS
	tlsOnly
)

func (b *Backend) newHop() hop {
	if b.Settings().Cluster.InternalTLS {
		return tlsOnly
	}
	return plainOrTLS
}

// hopOf reports false for a Pod that was made with other keys.
func (b *Backend) hopOf(pod *corev1.Pod) (_ hop, ours bool) {
	var spec sidecar.Spec
	for _, c := range pod.Spec.Containers {
		for _, v := range c.Env {
			if c.Name == SidecarName && v.Name == sidecar.SpecVariable {
				_ = json.Unmarshal([]byte(strings.ReplaceAll(v.Value, "$$", "$")), &spec) // or it has no digest
			}
		}
	}
	ours = spec.KeyDigest == sidecar.Digest(b.derive("gateway", nameOf(pod)))
	switch {
	case spec.TLS == nil:
		return plainOnly, ours
	case spec.OnlyTLS:
		return tlsOnly, ours
	}
	return plainOrTLS, ours
}

func (b *Backend) endpoint(l *life, address string) backend.Endpoint {
	port, key := sidecar.Port, l.key
	if l.hop == tlsOnly || l.hop == plainOrTLS && b.Settings().Cluster.InternalTLS {
		port, key = sidecar.TLSPort, upstream.TLSKey(b.derive("tls", l.name))
	}
	return backend.Endpoint{Name: l.name.Name, Address: net.JoinHostPort(address, strconv.Itoa(port)), Key: key}
}

// SettingsChanged has each instance say anew how it is to be reached.
func (b *Backend) SettingsChanged() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, l := range b.lives {
		l.update(func() {})
	}
}
