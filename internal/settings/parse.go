package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/build/language"
)

// ConfigMaps are the names of those that hold the sections of Settings.
var ConfigMaps = strings.Fields("config-autoscaler config-defaults config-deployment config-domain config-features config-gc config-network config-observability config-runtimes")

// idleConfigMaps are Knative's others, none of whose keys has an effect.
var idleConfigMaps = strings.Fields("config-leader-election config-logging config-tracing")

// Parse returns the defaults that s was made from, changed by configMaps, and leaves s as it is. configMaps has
// the data of each ConfigMap by its name, and those that hold no settings are ignored. The warnings name the
// keys that have no effect. The error names every wrong value, and comes with nil settings.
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
	checkResource := func(configMap, prefix string, requests, limits corev1.ResourceList, name corev1.ResourceName) {
		request := requests[name]
		limit, limited := limits[name]
		check(limited && request.Cmp(limit) > 0,
			"%s: %s-request is %s, but must be at most %[2]s-limit (%[4]s)", configMap, prefix+string(name), &request, &limit)
	}
	for _, name := range defaultedResources {
		if c := s.Cluster; c != nil {
			checkResource("config-deployment", "queue-sidecar-", c.Sidecar.Requests, c.Sidecar.Limits, name)
		}
		checkResource("config-defaults", "revision-", d.Requests, d.Limits, name)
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
