package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"rouse.dev/rouse/internal/build/language"
)

// ConfigMaps are the names of those that hold the sections of Settings.
var ConfigMaps = strings.Fields("config-autoscaler config-defaults config-deployment config-domain config-features config-gc config-network config-observability config-runtimes")

// idleConfigMaps are Knative's others, none of whose keys has an effect.
var idleConfigMaps = strings.Fields("config-leader-election config-logging config-tracing")

// Parse returns Default(domain) changed by configMaps, which maps the name of each ConfigMap
// to its data. Those that are not Knative's are ignored. The warnings name the
// keys that have no effect. The error names every wrong value, and comes with nil settings.
func Parse(domain string, configMaps map[string]map[string]string) (*Settings, []string, error) {
	return Default(domain).Parse(configMaps)
}

// Parse is the function of that name for the defaults that s was made from, which it leaves as it is.
func (s *Settings) Parse(configMaps map[string]map[string]string) (_ *Settings, warnings []string, err error) {
	if s.Cluster != nil {
		s = ForCluster(s.Cluster.Domain)
	} else {
		s = Default(s.Domains[len(s.Domains)-1].Name)
	}
	// A key with a nil setter is one of Knative's that means nothing here.
	sections := map[string]map[string]setter{
		"config-defaults":   s.Defaults.keys(),
		"config-autoscaler": s.Autoscaler.keys(),
		"config-features":   s.Features.keys(),
		"config-deployment": s.Deployment.keys(),
		"config-network":    s.Network.keys(),
		"config-domain":     s.domainKeys(configMaps["config-domain"]),
		"config-gc":         s.GC.keys(),
		observability:       exportKeys(&s.Exports),
	}
	for _, name := range idleConfigMaps {
		sections[name] = nil
	}
	onlyOnCluster := cmp.Or(s.Cluster, &Cluster{}).keys()
	for name, keys := range onlyOnCluster {
		all := maps.Clone(keys)
		maps.Copy(all, sections[name])
		sections[name] = all
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		data := Respell(name, configMaps[name])
		for _, key := range slices.Sorted(maps.Keys(data)) {
			set, known := sections[name][key]
			switch {
			case key == "_example":
			case s.Cluster == nil && onlyOnCluster[name][key] != nil:
				warnings = append(warnings, fmt.Sprintf("%s: %s has no effect on one machine", name, key))
			case set != nil:
				value := strings.TrimSpace(strings.TrimPrefix(data[key], "\ufeff"))
				if err := set(value); err != nil {
					errs = append(errs, fmt.Errorf("%s: %s is %q, but %w", name, key, value, err))
				}
			case known || sections[name] == nil || strings.HasPrefix(key, "queue-sidecar-"):
				warnings = append(warnings, fmt.Sprintf("%s: %s has no effect in Rouse", name, key))
			default:
				warnings = append(warnings, fmt.Sprintf("%s: %s is not a known key, and is ignored", name, key))
			}
		}
	}
	if data := configMaps[language.ConfigMap]; len(data) > 0 {
		if s.Runtimes, err = language.Extend(data); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", language.ConfigMap, err))
		}
	}
	if _, ok := configMaps["config-defaults"]["revision-response-start-timeout-seconds"]; !ok {
		s.Defaults.ResponseStartTimeoutSeconds = s.Defaults.TimeoutSeconds
	}
	if _, rated := configMaps[observability]["tracing-sampling-rate"]; !rated && s.Exports.Traces.Protocol != "" {
		warnings = append(warnings, observability+": with no tracing-sampling-rate, only the requests that their clients trace are traced")
	}
	s.orderDomains()
	if len(errs) == 0 {
		errs = s.conflicts()
	}
	if len(errs) > 0 {
		return nil, warnings, errors.Join(errs...)
	}
	return s, warnings, nil
}

// conflicts returns an error for each pair of values that are right alone but wrong together.
func (s *Settings) conflicts() (errs []error) {
	check := func(wrong bool, format string, args ...any) {
		if wrong {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	d, a, gc := &s.Defaults, &s.Autoscaler, &s.GC
	check(d.TimeoutSeconds > d.MaxTimeoutSeconds,
		"config-defaults: revision-timeout-seconds is %d, but must be at most max-revision-timeout-seconds (%d)", d.TimeoutSeconds, d.MaxTimeoutSeconds)
	check(d.ResponseStartTimeoutSeconds > d.TimeoutSeconds,
		"config-defaults: revision-response-start-timeout-seconds is %d, but must be at most revision-timeout-seconds (%d)", d.ResponseStartTimeoutSeconds, d.TimeoutSeconds)
	check(d.ContainerConcurrency > d.MaxContainerConcurrency,
		"config-defaults: container-concurrency is %d, but must be at most container-concurrency-max-limit (%d)", d.ContainerConcurrency, d.MaxContainerConcurrency)
	for _, name := range defaultedResources {
		if s.Cluster != nil {
			request := s.Cluster.Sidecar.Requests[name]
			limit, limited := s.Cluster.Sidecar.Limits[name]
			check(limited && request.Cmp(limit) > 0,
				"config-deployment: queue-sidecar-%[1]s-request is %[2]s, but must be at most queue-sidecar-%[1]s-limit (%[3]s)", name, &request, &limit)
		}
		request := d.Requests[name]
		limit, limited := d.Limits[name]
		check(limited && request.Cmp(limit) > 0,
			"config-defaults: revision-%[1]s-request is %[2]s, but must be at most revision-%[1]s-limit (%[3]s)", name, &request, &limit)
	}
	check(a.MaxLimit > 0 && a.Max > a.MaxLimit,
		"config-autoscaler: max-scale is %d, but must be at most max-scale-limit (%d)", a.Max, a.MaxLimit)
	check(a.defaultMax() > 0 && a.Min > a.defaultMax(),
		"config-autoscaler: min-scale is %d, but must be at most max-scale and max-scale-limit (%d)", a.Min, a.defaultMax())
	check(a.Initial == 0 && !a.AllowZeroInitial,
		"config-autoscaler: initial-scale is 0, but must be at least 1 unless allow-zero-initial-scale is true")
	check(s.Exports.Traces.Protocol != "" && s.Exports.Traces.Endpoint == "",
		"%s: tracing-protocol is %s, which needs a tracing-endpoint", observability, s.Exports.Traces.Protocol)
	check(gc.MaxNonActive != Disabled && gc.MinNonActive > gc.MaxNonActive,
		"config-gc: min-non-active-revisions is %d, but must be at most max-non-active-revisions (%d)", gc.MinNonActive, gc.MaxNonActive)
	return errs
}

var defaultedResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}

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
	for _, name := range defaultedResources {
		keys["revision-"+string(name)+"-request"] = quantity(d.Requests, name)
		keys["revision-"+string(name)+"-limit"] = quantity(d.Limits, name)
	}
	return keys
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

func (gc *GC) keys() map[string]setter {
	return map[string]setter{
		"retain-since-create-time":      orDisabled(&gc.RetainSinceCreate, duration(&gc.RetainSinceCreate, 0, forever)),
		"retain-since-last-active-time": orDisabled(&gc.RetainSinceLastActive, duration(&gc.RetainSinceLastActive, 0, forever)),
		"min-non-active-revisions":      integer(&gc.MinNonActive, 0, unbounded),
		"max-non-active-revisions":      orDisabled(&gc.MaxNonActive, integer(&gc.MaxNonActive, 0, unbounded)),
	}
}

func quantity(to corev1.ResourceList, name corev1.ResourceName) setter {
	return func(value string) error {
		q, err := resource.ParseQuantity(value)
		if err != nil || q.Sign() < 0 {
			return errors.New("must be a quantity such as 500m or 128Mi, and not negative")
		}
		to[name] = q
		return nil
	}
}

func containerNameTemplate(to **template.Template) setter {
	return checkedTemplate(to, metav1.ObjectMeta{Name: "hello", Namespace: "default"}, validation.IsDNS1123Label)
}
