package serving

import (
	"crypto/tls"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rouse.dev/rouse/internal/certs"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/settings"
)

// The kinds that own hosts.
const (
	routeKind   = "Route"
	mappingKind = "DomainMapping"
	brokerKind  = "Broker"
	// The HTTPTriggers of one host are one owner, which has the host's name.
	httpTriggerKind = "HTTPTrigger"
)

// ownerName is how the gateway's table and the certificates know an object.
func ownerName(kind string, key client.ObjectKey) string { return kind + "/" + key.String() }

// CertificatesChanged takes the owner that the certificate store has named.
func (c *Controllers) CertificatesChanged(owner string) {
	kind, rest, _ := strings.Cut(owner, "/")
	namespace, name, _ := strings.Cut(rest, "/")
	switch key := (client.ObjectKey{Namespace: namespace, Name: name}); kind {
	case brokerKind:
		c.BrokerChanged(key)
	case mappingKind:
		c.mappings.LookAgain(key, 0)
	case httpTriggerKind:
		c.paths.LookAgain(key, 0)
	default:
		c.routes.LookAgain(key, 0)
	}
}

// expose replaces an owner's hosts in the gateway, and asks for the public ones' certificates. If
// the owner names a Secret, own is its certificate, or nil while it has none.
func (c *Controllers) expose(owner string, hosts []gateway.Host, routing settings.Routing, ownsSecret bool, own *tls.Certificate) verdict {
	_, httpsPort := c.Ports()
	publish := func() (taken []string) {
		hosts := slices.Clone(hosts)
		for i, host := range hosts {
			if !routing.RedirectHTTP || host.Internal || c.Certificates == nil {
				continue
			}
			// A certificate that is missing or has expired must not open the host to plain HTTP.
			if state := c.certificate(host.Name); ownsSecret || state.Source != certs.None || state.Err != nil {
				hosts[i].Redirect = origin("https", host.Name, httpsPort, 443)
			}
		}
		taken = c.Table.Set(owner, hosts)
		held := slices.DeleteFunc(slices.Clone(hosts), func(host gateway.Host) bool { return slices.Contains(taken, host.Name) })
		var secure []string
		var wanted []certs.Host
		for _, host := range held {
			if !host.Internal && (routing.AutoTLS || own != nil) {
				secure, wanted = append(secure, host.Name), append(wanted, certs.Host{Name: host.Name, Own: own, Issue: routing.AutoTLS})
			}
		}
		if c.Certificates != nil {
			c.Certificates.Set(owner, wanted)
		}
		c.Gateways.SetHosts(owner, held, secure, own)
		return taken
	}
	taken := publish()
	if routing.RedirectHTTP { // only now is it known which hosts have a certificate
		taken = publish()
	}
	if len(taken) > 0 {
		return failed("NotOwned", "The host %s belongs to another Route, DomainMapping or HTTPTrigger: choose another name.", taken[0])
	}
	return fine
}

func (c *Controllers) withdraw(owner string) {
	c.expose(owner, nil, settings.Routing{}, false, nil)
	c.own.forget(owner)
}

func (c *Controllers) certificate(host string) certs.State {
	if c.Certificates == nil {
		return certs.State{}
	}
	state := c.Certificates.State(host)
	if ordered, err := c.Gateways.Ordered(host); ordered && !state.Ready {
		return certs.State{Source: certs.Issued, Err: err}
	}
	return state
}

// secured judges the certificates of some public hosts. Unless they are required, plain HTTP will do
// until they come.
func (c *Controllers) secured(hosts []string, required bool) verdict {
	all, note := fine, fine
	for _, host := range hosts {
		switch state := c.certificate(host); {
		case c.Certificates == nil:
			note = verdict{corev1.ConditionTrue, tlsNotEnabled, "HTTPS is off: start Rouse with --https to turn it on."}
		case state.Source == certs.None && state.Err == nil:
			note = verdict{corev1.ConditionTrue, tlsNotEnabled, "There is no certificate for " + host + "."}
		case state.Ready && state.Err != nil:
			note = verdict{corev1.ConditionTrue, "RenewalFailed", sentence(state.Err)}
		case state.Ready:
		case state.Err != nil:
			all = all.worse(failed(provisionFailed, "%s", sentence(state.Err)))
		default:
			all = all.worse(unknown("CertificateNotReady", "The certificate for %s has been ordered.", host))
		}
	}
	switch {
	case len(hosts) == 0:
		return verdict{corev1.ConditionTrue, tlsNotEnabled, "Calls between services are plain HTTP."}
	case all.status == corev1.ConditionTrue:
		return note
	case !required:
		return verdict{corev1.ConditionTrue, "HTTPDowngrade", all.message}
	}
	return all
}

// publicURL has the gateway's port, unless the settings say that a proxy stands in front of it.
func (c *Controllers) publicURL(host string) string {
	httpPort, httpsPort := c.Ports()
	switch {
	case c.certificate(host).Ready:
		return origin("https", host, httpsPort, 443)
	case c.Settings().Network.DefaultExternalScheme == "https":
		return "https://" + host
	}
	return origin("http", host, httpPort, 80)
}

func origin(scheme, host string, port, usual int) string {
	if port != usual {
		host = net.JoinHostPort(host, strconv.Itoa(port))
	}
	return scheme + "://" + host
}
