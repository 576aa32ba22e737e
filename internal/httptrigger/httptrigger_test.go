package httptrigger

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/settings"
)

// ruleOf takes YAML, in which N/ stands for the prefix of nginx's annotations.
func ruleOf(t *testing.T, spec, annotations string) (gateway.Path, []string, error) {
	t.Helper()
	trigger := functions.HTTPTrigger{Spec: functions.HTTPTriggerSpec{FunctionName: "f"}}
	text := fmt.Sprintf("{spec: {%s}, metadata: {annotations: {%s}}}", spec, strings.ReplaceAll(annotations, "N/", nginx))
	if err := yaml.UnmarshalStrict([]byte(text), &trigger); err != nil {
		t.Fatal(err)
	}
	return Rule(&trigger, settings.Default("localhost"))
}

func TestPrefixAndBase(t *testing.T) {
	for _, c := range [][4]string{
		{"gateway: nginx", "", "", ""},
		{"gateway: nginx, path: echo", "", "/echo", ""},
		{"gateway: traefik, path: /a//b/", "", "/a/b", "/a/b"},
		{"gateway: kong, path: a%20b", "", "/a b", "/a b"},
		{"path: echo", "", "/echo", "/echo"},
		{"path: echo", "N/rewrite-target: /", "/echo", "/"},
		{"gateway: nginx, path: echo", "N/rewrite-target: /v1", "/echo", "/v1"},
		{"gateway: nginx, path: 'echo(/|$)(.*)'", "N/rewrite-target: /$2", "/echo", "/"},
		{"gateway: nginx, path: 'echo/?(.*)'", "N/rewrite-target: /v1/$1", "/echo", "/v1/"},
	} {
		if rule, warnings, err := ruleOf(t, c[0], c[1]); err != nil || warnings != nil || rule.Prefix != c[2] || rule.Base != c[3] {
			t.Errorf("%q: got %+v, %v, %v", c, rule, warnings, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range [][3]string{
		{"function-name: ''", "", "function-name is missing"},
		{"basic-auth-secret: a/b", "", "spec.basic-auth-secret"},
		{"gateway: istio", "", "nginx, traefik or kong"},
		{"host-name: a.test, tls: true, tls-secret: s", "", "remove one"},
		{"tls: true", "", "host-name is missing"},
		{"host-name: 'a.test:80'", "", "no scheme, port or star"},
		{"host-name: '*.a.test'", "", "no scheme, port or star"},
		{"host-name: 192.0.2.1", "", "leave it out"},
		{"host-name: .", "", "leave it out"},
		{"host-name: F.shop.svc.cluster.local.", "", "between services"},
		{"host-name: " + gateway.AnyHost, "", "between services"},
		{"path: a/%2e%2e/b", "", `segment ".."`},
		{"path: 'a/[0-9]+'", "", "no pattern"},
		{"path: 100%", "", "plain path"},
		{"", "N/rewrite-target: /$1/x", "rewrite-target"},
		{"", "N/auth-url: x", "keep nobody out"},
		{"", "N/whitelist-source-range: 10.0.0.0/8", "keep nobody out"},
		{"", "traefik.ingress.kubernetes.io/router.middlewares: x", "keep nobody out"},
		{"", "konghq.com/plugins: key-auth", "keep nobody out"},
		{"", "N/enable-cors: maybe", "true or false"},
		{"cors-enable: true", "N/cors-allow-origin: 'https://a.test/'", "no paths"},
		{"cors-enable: true", "N/cors-allow-origin: ''", "no paths"},
		{"cors-enable: true", "N/cors-allow-headers: 'A: b'", "a list"},
		{"cors-enable: true", "N/cors-max-age: 1h", "seconds"},
	} {
		if _, _, err := ruleOf(t, c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %v", c, err)
		}
	}
}

func TestCORSAnnotations(t *testing.T) {
	rule, warnings, err := ruleOf(t, "", `N/enable-cors: "true", N/cors-allow-origin: "https://A.test, http://*.b.test:81", N/cors-allow-methods: "GET,PUT",
		N/cors-allow-headers: Prefer, N/cors-expose-headers: Location, N/cors-max-age: "60", N/cors-allow-credentials: "false"`)
	if got := fmt.Sprint(rule.CORS); err != nil || warnings != nil || got != "&{[https://a.test http://*.b.test:81] GET, PUT Prefer Location 60 false}" {
		t.Errorf("got %s, %v, %v", got, warnings, err)
	}
	rule, warnings, err = ruleOf(t, "cors-enable: true", `N/enable-cors: "false", N/cors-max-age: "60", N/auth-realm: x, kubernetes.io/ingress.class: x,
		traefik.ingress.kubernetes.io/router.tls: x, konghq.com/strip-path: x, example.com/team: x`)
	if rule.CORS != nil || err != nil || len(warnings) != 5 {
		t.Errorf("got %v, %q, %v", rule.CORS, warnings, err)
	}
}

func TestHashes(t *testing.T) {
	want := map[string]string{
		"ann": "$apr1$0j.B/GO3$GD98nSHFIPzKlKcbS1J.7/",
		"bob": "$2y$05$abcdefghijklmnopqrstuuOQiyCxlgf/oeuTqixKmWdcYUh4Hjl0a",
		"cy":  "{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=",
		"dee": "$5$JOVx6PyYolqgxcSH$zKV6a8ERnKC0n3hJVl6IekVysuSzBPS1bcZ/7i0d4PA",
		"eve": "$6$rounds=2000$abcdefgh$js.Oqma4t2Fwxd5k1k7HZc8PJANjCww6bXOf6rha5ucSTdmrEHzoB1xTT6hSCKIARQkqP2BCwtC1eCAzLkvzb1",
	}
	file := "\ufeffann:" + want["ann"] + ":a comment\r\n\r\n# old:password\r\nann:" + want["cy"] + "\r\n"
	for user, hash := range want {
		file += user + ":" + hash + " \r\n"
	}
	if got, err := Hashes([]byte(file)); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for file, says := range map[string]string{
		"# nobody\n":                  "no user",
		"\xff\xfea\x00":               "UTF-16",
		"\nhunter2":                   "line 2 is not",
		"ann:hunter2":                 "line 1 has no",
		"ann:$5$rounds=x$hunter2$abc": "line 1 has no",
		"ann:" + want["ann"][:30]:     "line 1 has no",
		"ann:" + strings.Replace(want["bob"], "05", "31", 1): "cost 14",
	} {
		if got, err := Hashes([]byte(file)); got != nil || err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, %v", file, got, err)
		}
	}
}
