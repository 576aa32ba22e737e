package workload

import (
	"cmp"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"rouse.dev/rouse/internal/probe"
)

// Probes returns those of a container. Admission has checked that a named port is the container's own.
func Probes(c *corev1.Container) probe.Probes {
	return probe.Probes{Startup: probeOf(c.StartupProbe), Readiness: probeOf(c.ReadinessProbe), Liveness: probeOf(c.LivenessProbe)}
}

func probeOf(spec *corev1.Probe) *probe.Probe {
	if spec == nil {
		return nil
	}
	p := &probe.Probe{
		InitialDelaySeconds: spec.InitialDelaySeconds, PeriodSeconds: spec.PeriodSeconds, TimeoutSeconds: spec.TimeoutSeconds,
		SuccessThreshold: spec.SuccessThreshold, FailureThreshold: spec.FailureThreshold,
	}
	number := func(port intstr.IntOrString) uint16 { return uint16(port.IntValue()) }
	switch {
	case spec.Exec != nil:
		p.Exec = append([]string{}, spec.Exec.Command...)
	case spec.HTTPGet != nil:
		get := spec.HTTPGet
		p.Port, p.HTTP = number(get.Port), &probe.HTTP{Path: get.Path, TLS: get.Scheme == corev1.URISchemeHTTPS, Header: http.Header{}}
		for _, header := range get.HTTPHeaders {
			p.HTTP.Header.Add(header.Name, header.Value)
		}
	case spec.GRPC != nil:
		p.Port, p.GRPC = uint16(spec.GRPC.Port), cmp.Or(spec.GRPC.Service, new(""))
	case spec.TCPSocket != nil:
		p.Port = number(spec.TCPSocket.Port)
	}
	return p
}
