package admission

import (
	"fmt"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (c *checker) probes(path *field.Path, ctr *corev1.Container, serving bool) {
	c.probe(path.Child("readinessProbe"), ctr.ReadinessProbe, ctr, serving)
	if p := ctr.ReadinessProbe; p != nil && p.PeriodSeconds == 0 {
		const detail = "it needs a periodSeconds above 0; without one the platform probes at its own pace"
		if p.FailureThreshold != 0 {
			c.forbidden(path.Child("readinessProbe", "failureThreshold"), detail)
		}
		if p.TimeoutSeconds != 0 {
			c.forbidden(path.Child("readinessProbe", "timeoutSeconds"), detail)
		}
	}
	once := func(path *field.Path, p *corev1.Probe) {
		c.probe(path, p, ctr, serving)
		if p != nil && p.SuccessThreshold > 1 {
			c.invalid(path.Child("successThreshold"), p.SuccessThreshold, "must be 1")
		}
	}
	once(path.Child("livenessProbe"), ctr.LivenessProbe)
	once(path.Child("startupProbe"), ctr.StartupProbe)
}

func (c *checker) probe(path *field.Path, p *corev1.Probe, ctr *corev1.Container, serving bool) {
	if p == nil {
		return
	}
	const handlers = "exec grpc httpGet tcpSocket"
	c.only(path, p, handlers+" initialDelaySeconds timeoutSeconds periodSeconds successThreshold failureThreshold", nil)
	c.exactlyOne(path, p.ProbeHandler, handlers)
	inRange(c, path.Child("initialDelaySeconds"), &p.InitialDelaySeconds, 0, math.MaxInt32)
	inRange(c, path.Child("timeoutSeconds"), &p.TimeoutSeconds, 0, math.MaxInt32)
	inRange(c, path.Child("periodSeconds"), &p.PeriodSeconds, 0, math.MaxInt32)
	inRange(c, path.Child("successThreshold"), &p.SuccessThreshold, 0, math.MaxInt32)
	inRange(c, path.Child("failureThreshold"), &p.FailureThreshold, 0, math.MaxInt32)

	if p.Exec != nil && len(p.Exec.Command) == 0 {
		c.missing(path.Child("exec", "command"), "")
	}
	if p.TCPSocket != nil {
		c.probePort(path.Child("tcpSocket", "port"), p.TCPSocket.Port, ctr, serving)
	}
	if p.GRPC != nil {
		c.only(path.Child("grpc"), p.GRPC, "port service", nil)
		c.probePort(path.Child("grpc", "port"), intstr.FromInt32(p.GRPC.Port), ctr, serving)
	}
	if get := p.HTTPGet; get != nil {
		path := path.Child("httpGet")
		c.only(path, get, "path port host scheme httpHeaders", nil)
		c.probePort(path.Child("port"), get.Port, ctr, serving)
		among(c, path.Child("scheme"), get.Scheme, "HTTP", "HTTPS")
		for i, header := range get.HTTPHeaders {
			c.required(path.Child("httpHeaders").Index(i).Child("name"), header.Name, validation.IsHTTPHeaderName)
			if strings.ContainsAny(header.Value, "\r\n\x00") {
				c.invalid(path.Child("httpHeaders").Index(i).Child("value"), header.Value, "must be one line")
			}
		}
	}
}

func (c *checker) probePort(path *field.Path, port intstr.IntOrString, ctr *corev1.Container, serving bool) {
	switch {
	case !serving && port.IntVal == 0:
		c.missing(path, "the probe of a container that does not get the requests needs a port number")
	case port.Type == intstr.Int:
		inRange(c, path, &port.IntVal, 0, math.MaxUint16)
	default:
		declared := "http"
		if len(ctr.Ports) > 0 && ctr.Ports[0].Name != "" {
			declared = ctr.Ports[0].Name
		}
		if port.StrVal != declared {
			c.invalid(path, port.StrVal, fmt.Sprintf("must be a number without quotes, or %q for the container's port", declared))
		}
	}
}
