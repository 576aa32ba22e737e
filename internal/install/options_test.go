package install

import (
	"strings"
	"testing"
)

func TestValidate(t *testing.T) {
	var o Options
	for _, c := range []struct {
		flag      string
		field     **string
		good, bad string // separated by |
	}{
		{"image", &o.Image, "rouse|localhost:5000/a/b:1|a.io/b@sha256:" + strings.Repeat("0", 64), "|a b|https://a.io/b|a.io/B|a.io/b:"},
		{"service-type", &o.ServiceType, "NodePort|ClusterIP|LoadBalancer", "|nodeport|ExternalName"},
		{"pull-secret", &o.PullSecret, "|login", "a/b|Login"},
		{"s3", &o.S3, "|s3://code|s3://code/a/b", "code|s3://|s3:///a|s3://BUCKET/PREFIX|https://code/a|s3://code/a b"},
		{"nats", &o.NATS, "|nats://a|tls://a.b:4222,tls://[::1]:1", "a:4222|http://a|nats://|nats://u:p@a|nats://a,|nats://a/b"},
		{"domain", &o.Domain, "|Apps.example.com", "*.example.com|https://example.com|example.com:80"},
		{"ingress-class", &o.IngressClass, "|traefik", "a b"},
		{"parent-gateway", &o.ParentGateway, "|edge/public", "public|edge/|/public|a/b/c"},
		{"proxy-pods", &o.ProxyPods, "|edge/app=a|edge/app.kubernetes.io/name=a,tier in (b,c)", "edge|edge/|app=a|app.kubernetes.io/name=a|edge/=a"},
		{"runtime-mirror", &o.RuntimeMirror, "|a.io|a.io:5000/b/c", "https://a.io|a.io/b:1|a.io/"},
	} {
		for value := range strings.SplitSeq(c.good, "|") {
			*c.field = &value
			if err := o.Validate(); err != nil {
				t.Error(err)
			}
		}
		for value := range strings.SplitSeq(c.bad, "|") {
			*c.field = &value
			if err := o.Validate(); err == nil || !strings.Contains(err.Error(), "--"+c.flag) {
				t.Errorf("--%s %q: %v", c.flag, value, err)
			}
		}
		*c.field = nil
	}
	if (Options{EventReplicas: new(int32(2))}).Validate() == nil {
		t.Error("--event-replicas 2 is accepted")
	}
	if (Options{Replicas: new(int32(0))}).Validate() == nil {
		t.Error("--replicas 0 is accepted")
	}
}
