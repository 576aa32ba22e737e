package settings

import (
	"errors"
	"net"
	"strconv"
	"strings"
	"text/template"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func (d *Defaults) keys() map[string]setter {
	keys := map[string]setter{
		"revision-timeout-seconds":                integer(&d.TimeoutSeconds, 1, unbounded),
		"max-revision-timeout-seconds":            integer(&d.MaxTimeoutSeconds, 1, unbounded),
		"revision-response-start-timeout-seconds": integer(&d.ResponseStartTimeoutSeconds, 0, unbounded),
		"revision-idle-timeout-seconds":           integer(&d.IdleTimeoutSeconds, 0, unbounded),
		"container-concurrency":                   integer(&d.ContainerConcurrency, 0, unbounded),
		"container-concurrency-max-limit":         integer(&d.MaxContainerConcurrency, 1, unbounded),
		"allow-container-concurrency-zero":        boolean(&d.AllowZeroContainerConcurrency),
		"container-name-template":                 containerNameTemplate(&d.containerName),
		"init-container-name-template":            containerNameTemplate(&d.initContainerName),
		"enable-service-links": choice(&d.EnableServiceLinks, map[string]*bool{
			"true": new(true), "false": new(false), "default": nil,
		}),
	}
	addResourceKeys(keys, "revision-", d.Requests, d.Limits)
	return keys
}

func containerNameTemplate(to **template.Template) setter {
	return checkedTemplate(to, metav1.ObjectMeta{Name: "hello", Namespace: "default"}, validation.IsDNS1123Label)
}

func (a *Autoscaler) keys() map[string]setter {
	return map[string]setter{
		"pod-autoscaler-class":                    class(&a.Class),
		"container-concurrency-target-default":    number(&a.ConcurrencyTarget, minTarget, unbounded),
		"requests-per-second-target-default":      number(&a.RPSTarget, minTarget, unbounded),
		"container-concurrency-target-percentage": number(&a.ConcurrencyUtilization, 1, 100),
		"min-scale":                          integer(&a.Min, 0, unbounded),
		"max-scale":                          integer(&a.Max, 0, unbounded),
		"max-scale-limit":                    integer(&a.MaxLimit, 0, unbounded),
		"initial-scale":                      integer(&a.Initial, 0, unbounded),
		"allow-zero-initial-scale":           boolean(&a.AllowZeroInitial),
		"stable-window":                      wholeSeconds(&a.StableWindow, minWindow, time.Hour),
		"panic-window-percentage":            number(&a.PanicWindow, 1, 100),
		"panic-threshold-percentage":         number(&a.PanicThreshold, 110, 1000),
		"scale-down-delay":                   wholeSeconds(&a.DownDelay, 0, time.Hour),
		"scale-to-zero-pod-retention-period": duration(&a.Retention, 0, time.Hour),
		"max-scale-up-rate":                  rate(&a.UpRate),
		"max-scale-down-rate":                rate(&a.DownRate),
		"enable-scale-to-zero":               boolean(&a.ScaleToZero),
		// These govern when an activator joins or leaves the request path. The gateway never leaves it.
		"target-burst-capacity":      nil,
		"scale-to-zero-grace-period": nil,
		"activator-capacity":         nil,
	}
}

func (d *Deployment) keys() map[string]setter {
	return map[string]setter{
		"progress-deadline":         wholeSeconds(&d.ProgressDeadline, time.Second, forever),
		"digest-resolution-timeout": duration(&d.DigestResolutionTimeout, time.Millisecond, forever),
		"default-affinity-type":     nil,
		"pod-is-always-schedulable": nil,
	}
}

func (n *Network) keys() map[string]setter {
	return map[string]setter{
		"domain-template": domainTemplate(&n.domainTemplate),
		"tag-template":    tagTemplate(&n.tagTemplate),
		"rollout-duration": func(value string) error {
			if _, err := strconv.Atoi(value); err == nil { // Knative's form here has no unit
				value += "s"
			}
			return wholeSeconds(&n.RolloutDuration, 0, forever)(value)
		},
		"autocreate-cluster-domain-claims": boolean(&n.AutocreateClusterDomainClaims),
		"default-external-scheme":          choice(&n.DefaultExternalScheme, map[string]string{"http": "http", "https": "https"}),
		"external-domain-tls":              choice(&n.ExternalDomainTLS, map[string]bool{"Enabled": true, "Disabled": false}),
		"http-protocol":                    choice(&n.RedirectHTTP, httpProtocols),
		"trusted-key-hosts":                hostsWithPorts(&n.TrustedKeyHosts),
		"cluster-local-domain-tls":         nil,
		"ingress-class":                    nil,
		"ingress.class":                    nil,
		"certificate-class":                nil,
	}
}

func hostsWithPorts(to *[]string) setter {
	return func(value string) error {
		list := listOf(strings.ToLower(value))
		for _, entry := range list {
			host, port, _ := net.SplitHostPort(entry)
			if _, err := strconv.ParseUint(port, 10, 16); err != nil || net.ParseIP(host) == nil && len(validation.IsDNS1123Subdomain(host)) > 0 {
				return errors.New("must list hosts with their ports, such as login.auth.svc.cluster.local:8080, 127.0.0.1:5556")
			}
		}
		*to = list
		return nil
	}
}

func (gc *GC) keys() map[string]setter {
	return map[string]setter{
		"retain-since-create-time":      orDisabled(&gc.RetainSinceCreate, duration(&gc.RetainSinceCreate, 0, forever)),
		"retain-since-last-active-time": orDisabled(&gc.RetainSinceLastActive, duration(&gc.RetainSinceLastActive, 0, forever)),
		"min-non-active-revisions":      integer(&gc.MinNonActive, 0, unbounded),
		"max-non-active-revisions":      orDisabled(&gc.MaxNonActive, integer(&gc.MaxNonActive, 0, unbounded)),
	}
}
