package settings

import (
	"fmt"
	"strings"
	"testing"
)

func TestClusterKeys(t *testing.T) {
	data := map[string]map[string]string{
		"config-cluster":     {"proxy-pods": "edge/app.kubernetes.io/name=traefik\r\n", "proxy-addresses": "10.0.0.7, 10.1.0.0/16\n::1", "parent-gateway": "edge/front", "ingress-class": ""},
		"config-certmanager": {"issuerRef": "\ufeffkind: ClusterIssuer\r\nname: public # ours\r\n"},
		"config-deployment":  {"registries-skipping-tag-resolving": "a.local,b.local", "queue-sidecar-memory-limit": "64Mi"},
	}
	s, warnings, err := ForCluster().Parse(data)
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
	if _, warnings, err = Parse("localhost", data); err != nil || strings.Count(fmt.Sprint(warnings), "no effect on one machine") != 7 {
		t.Errorf("on one machine: %q, %v", warnings, err)
	}
}

func TestWrongClusterValues(t *testing.T) {
	for _, line := range []string{
		"config-cluster proxy-pods traefik", "config-cluster proxy-pods edge/=", "config-cluster proxy-addresses edge", "config-cluster parent-gateway front",
		"config-cluster ingress-class Not_One", "config-cluster registry-ca text", "config-cluster runtime-mirror https://mirror", "config-cluster http-port 0",
		"config-certmanager issuerRef public", "config-deployment queue-sidecar-memory-limit 1Mi",
	} {
		words := strings.Fields(line)
		if _, _, err := ForCluster().Parse(map[string]map[string]string{words[0]: {words[1]: words[2]}}); err == nil || !strings.Contains(err.Error(), words[1]) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
