//go:build linux

package container

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestResolvConfFollowsTheDNSPolicy(t *testing.T) {
	const cluster = "nameserver 10.0.0.2\nsearch shop.svc.cluster.local svc.cluster.local cluster.local lan"
	for manifest, want := range map[string]string{
		"{}":                   cluster + "\noptions ndots:5\n",
		"{dnsPolicy: Default}": "nameserver 10.0.0.2\nsearch lan cluster.local\n",
		"{dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.1]}}":                                  "nameserver 192.0.2.1\n",
		"{dnsConfig: {searches: [lan, corp], options: [{name: ndots, value: '2'}, {name: edns0}]}}": cluster + " corp\noptions ndots:2 edns0\n",
	} {
		var spec corev1.PodSpec
		if err := yaml.UnmarshalStrict([]byte(manifest), &spec); err != nil {
			t.Fatal(err)
		}
		if got := resolvConf(&spec, "shop", "10.0.0.2", []string{"lan", "cluster.local"}); got != want {
			t.Errorf("%s: got\n%swant\n%s", manifest, got, want)
		}
	}
}
