package platform

import (
	"context"
	"net"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/apiserver/pki"
	"rouse.dev/rouse/internal/egress"
	"rouse.dev/rouse/internal/workload"
)

// account is not called before the API has started, as no instance or build is.
func (p *Platform) account(namespace, name string) *corev1.ServiceAccount {
	return p.api.Account(namespace, name)
}

func (p *Platform) pullSecrets(sources workload.Sources) func(context.Context, *servingv1.Revision) [][]byte {
	return func(_ context.Context, revision *servingv1.Revision) [][]byte {
		return workload.PullSecrets(workload.WithPullSecrets(revision, p.account(revision.Namespace, workload.AccountOf(revision))), sources)
	}
}

// sinkDialer lets a trigger call those ports of the machine that an instance could. A plain process can call all.
func (p *Platform) sinkDialer() *net.Dialer {
	if !p.containers {
		return egress.Dialer
	}
	return egress.Confined(slices.Concat(p.options.HostPorts, p.ports))
}

// apiFromInside describes the API to instances that reach it at an address.
func (p *Platform) apiFromInside(address netip.AddrPort) (*workload.API, error) {
	authority, err := pki.Open(p.dir.Path("pki"))
	if err != nil {
		return nil, err
	}
	p.insideAPI = address.Addr()
	return &workload.API{Address: address, Authority: string(authority.Cert())}, nil
}
