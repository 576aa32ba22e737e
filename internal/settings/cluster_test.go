package settings

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func TestClusterKeys(t *testing.T) {
	data := map[string]map[string]string{
		"config-cluster":     {"proxy-pods": "edge/app.kubernetes.io/name=traefik\r\n", "proxy-addresses": "10.0.0.7, 10.1.0.0/16\n::1", "parent-gateway": "edge/front", "ingress-class": ""},
		"config-certmanager": {"issuerRef": "\ufeffkind: ClusterIssuer\r\nname: public # ours\r\n"},
		"config-deployment":  {"registries-skipping-tag-resolving": "a.local,b.local", "queue-sidecar-memory-limit": "64Mi"},
	}
	s, warnings, err := ForCluster("cluster.local").Parse(data)
	if err != nil || warnings != nil {
		t.Fatal(warnings, err)
	}
	c := s.Cluster
	got := fmt.Sprint(c.ProxyAddresses, c.Parent, c.Issuer, c.Unresolved, c.Sidecar.Limits.Memory())
	if want := "[10.0.0.7/32 10.1.0.0/16 ::1/128] {edge front} {public ClusterIssuer } [a.local b.local] 64Mi"; got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
	traefik := map[string]string{"app.kubernetes.io/name": "traefik"}
	if !c.IsProxy("edge", traefik) || c.IsProxy("default", traefik) || c.IsProxy("edge", nil) {
		t.Error("the proxy is not told from other Pods")
	}
	if _, warnings, err = Default("localhost").Parse(data); err != nil || strings.Count(fmt.Sprint(warnings), "no effect on one machine") != 7 {
		t.Errorf("on one machine: %q, %v", warnings, err)
	}
}

func TestWrongClusterValues(t *testing.T) {
	for _, line := range []string{
		"config-cluster proxy-pods traefik", "config-cluster proxy-pods edge/=", "config-cluster proxy-pods edge/", "config-cluster proxy-addresses edge", "config-cluster parent-gateway front",
		"config-cluster ingress-class Not_One", "config-cluster registry-ca text", "config-cluster runtime-mirror https://mirror", "config-cluster http-port 0",
		"config-certmanager issuerRef public", "config-deployment queue-sidecar-memory-limit 1Mi",
	} {
		words := strings.Fields(line)
		if _, _, err := ForCluster("cluster.local").Parse(map[string]map[string]string{words[0]: {words[1]: words[2]}}); err == nil || !strings.Contains(err.Error(), words[1]) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestWhatKnativeHasStoredKeepsItsMeaning(t *testing.T) {
	s, warnings, err := ForCluster("corp.example").Parse(map[string]map[string]string{
		"config-network":    {"domainTemplate": "{{.Name}}-{{.Namespace}}.{{.Domain}}", "httpProtocol": "Redirected", "autoTLS": "Enabled", "external-domain-tls": "Disabled"},
		"config-deployment": {"runtime-class-name": "gvisor:\n'': {selector: {trusted: 'yes'}}\nkata: {selector: {tier: gold}}\n"},
	})
	if err != nil || warnings != nil {
		t.Fatal(warnings, err)
	}
	host, _ := s.Host("shop", "", metav1.ObjectMeta{Namespace: "team"})
	if host != "shop-team"+s.LocalSuffix() || s.LocalSuffix() != ".svc.corp.example" || !s.Network.RedirectHTTP || s.Network.ExternalDomainTLS {
		t.Errorf("the host is %s, with %+v", host, s.Network)
	}
	for want, podLabels := range map[string]map[string]string{"gvisor": nil, "kata": {"tier": "gold"}, "": {"trusted": "yes"}} {
		if got := ptr.Deref(s.Cluster.RuntimeClass(podLabels), ""); got != want {
			t.Errorf("the class for %v is %q, want %q", podLabels, got, want)
		}
	}
}
