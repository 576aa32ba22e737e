package settings

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type (
	data       = map[string]string
	configMaps = map[string]map[string]string
)

func mustParse(t *testing.T, maps configMaps) *Settings {
	t.Helper()
	s, warnings, err := Default("localhost").Parse(maps)
	if err != nil || len(warnings) > 0 {
		t.Fatalf("error %v, warnings %v", err, warnings)
	}
	return s
}

func TestValuesReachTheirFields(t *testing.T) {
	s := mustParse(t, configMaps{
		"config-defaults": {
			"_example": "anything", "revision-timeout-seconds": "\ufeff120\r\n", "enable-service-links": "default",
			"revision-memory-limit": "64Mi", "container-name-template": "{{.Name}}-app",
		},
		"config-features":   {"kubernetes.podspec-hostpid": "Enabled", "multi-container": "disabled", "secure-pod-defaults": "AllowRootBounded"},
		"config-deployment": {"progress-deadline": "2m"},
		"config-network":    {"rollout-duration": "30", "http-protocol": "redirected"},
		"config-gc":         {"retain-since-create-time": "disabled", "min-non-active-revisions": "2000", "max-non-active-revisions": "disabled"},
		"other":             {"loglevel.controller": "debug"},
	})
	for i, pair := range [][2]any{
		{s.Defaults.TimeoutSeconds, int64(120)},
		{s.Defaults.ResponseStartTimeoutSeconds, int64(120)},
		{s.Defaults.EnableServiceLinks, (*bool)(nil)},
		{s.Defaults.Limits.Memory().String(), "64Mi"},
		{s.Defaults.ContainerName(metav1.ObjectMeta{Name: "shop"}), "shop-app"},
		{s.Features.Enabled(HostPID), true},
		{s.Features.Enabled(MultiContainer), false},
		{s.Features.SecurePodDefaults, HardeningAllowRoot},
		{s.ProgressDeadline(nil), 2 * time.Minute},
		{s.ProgressDeadline(data{"serving.knative.dev/progress-deadline": "5s"}), 5 * time.Second},
		{s.ProgressDeadline(data{"serving.knative.dev/progress-deadline": "soon"}), 2 * time.Minute},
		{s.Network.RolloutDuration, 30 * time.Second},
		{s.Network.RedirectHTTP, true},
		{s.GC, GC{Disabled, 15 * time.Hour, 2000, Disabled}},
		{Default("localhost").Features.Enabled(HostPID), false},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("row %d: got %v, want %v", i, pair[0], pair[1])
		}
	}
}

func TestAWrongValueNamesItsPlaceAndWhatIsAllowed(t *testing.T) {
	for _, tt := range [][4]string{
		{"config-defaults", "revision-timeout-seconds", "5m", "whole number of at least 1"},
		{"config-defaults", "revision-timeout-seconds", "601", "max-revision-timeout-seconds (600)"},
		{"config-defaults", "container-concurrency", "1001", "container-concurrency-max-limit"},
		{"config-defaults", "revision-cpu-limit", "lots", "quantity"},
		{"config-defaults", "container-name-template", "Main", "valid name"},
		{"config-autoscaler", "stable-window", "5s", "from 6s to 1h"},
		{"config-autoscaler", "max-scale-down-rate", "1", "above 1"},
		{"config-autoscaler", "panic-window-percentage", "NaN", "from 1 to 100"},
		{"config-autoscaler", "initial-scale", "0", "allow-zero-initial-scale"},
		{"config-autoscaler", "enable-scale-to-zero", "off", "true or false"},
		{"config-features", "multi-container", "true", "allowed, disabled, enabled"},
		{"config-deployment", "progress-deadline", "1500ms", "whole number of seconds"},
		{"config-network", "domain-template", "{{.Name", "Go template"},
		{"config-network", "domain-template", "{{.Service}}.{{.Domain}}", "fields on offer"},
		{"config-network", "domain-template", "{{.Domain}}/{{.Name}}", "valid name"},
		{"config-network", "tag-template", "{{.Tag}}_{{.Name}}", "valid name"},
		{"config-domain", "my_domain", "", "domain name"},
		{"config-domain", "example.com", "app: shop", "selector"},
		{"config-gc", "retain-since-create-time", "2d", "or disabled"},
		{"config-gc", "min-non-active-revisions", "1001", "max-non-active-revisions"},
	} {
		s, _, err := Default("localhost").Parse(configMaps{tt[0]: {tt[1]: tt[2]}})
		if s != nil || err == nil || !strings.HasPrefix(err.Error(), tt[0]+": "+tt[1]) || !strings.Contains(err.Error(), tt[3]) {
			t.Errorf("%v: got %v", tt, err)
		}
	}
}

func TestKeysWithoutEffectWarn(t *testing.T) {
	_, got, err := Default("localhost").Parse(configMaps{
		"config-autoscaler": {"activator-capacity": "100", "max-scael": "3"},
		"config-deployment": {"queue-sidecar-image": "queue"},
	})
	want := []string{
		"config-autoscaler: activator-capacity has no effect in Rouse",
		"config-autoscaler: max-scael is not a known key, and is ignored",
		"config-deployment: queue-sidecar-image has no effect in Rouse",
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestHost(t *testing.T) {
	selectors := configMaps{"config-domain": {
		"b.example": "selector: {app: shop}",
		"a.example": "# comment\r\nselector:\r\n  app: shop\r\n",
		"z.example": "selector: {app: shop, stage: prod}",
	}}
	templates := configMaps{"config-network": {
		"domain-template": "{{.Name}}.{{.Labels.team}}.{{.Domain}}", "tag-template": "{{.Name}}-{{.Tag}}",
	}}
	for name, tt := range map[string]struct {
		maps      configMaps
		labels    data
		tag, want string
	}{
		"default":               {want: "hello.ns.localhost"},
		"tag":                   {tag: "new", want: "new-hello.ns.localhost"},
		"tag too long":          {tag: strings.Repeat("t", 60)},
		"configured catch-all":  {maps: configMaps{"config-domain": {"z.example": ""}}, want: "hello.ns.z.example"},
		"no selector matches":   {maps: selectors, want: "hello.ns.localhost"},
		"a tie is alphabetical": {maps: selectors, labels: data{"app": "shop"}, want: "hello.ns.a.example"},
		"most terms win":        {maps: selectors, labels: data{"app": "shop", "stage": "prod"}, want: "hello.ns.z.example"},
		"templates":             {maps: templates, labels: data{"team": "Red"}, tag: "new", want: "hello-new.red.localhost"},
		"missing label":         {maps: templates},
	} {
		got, err := mustParse(t, tt.maps).Host("hello", tt.tag, metav1.ObjectMeta{Namespace: "ns", Labels: tt.labels})
		if got != tt.want || (err != nil) != (tt.want == "") {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, tt.want)
		}
	}
}
