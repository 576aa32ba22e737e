package settings

import (
	"encoding/json"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/access"
)

// ours turns pairs of name and value into annotations.
func ours(pairs ...string) map[string]string {
	annotations := map[string]string{"team": "blue"}
	for i := 0; i < len(pairs); i += 2 {
		annotations["rouse.dev/"+pairs[i]] = pairs[i+1]
	}
	return annotations
}

func TestAPolicyIsRead(t *testing.T) {
	s, _, err := Default("localhost").Parse(configMaps{"config-network": {"trusted-key-hosts": "Login.auth.svc:80, [::1]:5556"}})
	if err != nil {
		t.Fatal(err)
	}
	if policy, errs := s.Policy(ours("sticky", "1h", "generated-by", "x")); policy != nil || errs != nil {
		t.Errorf("with none: got %v, %v", policy, errs)
	}
	policy, errs := s.Policy(ours("jwt-issuer", " joe\n", "jwt-audiences", "a, b", "jwks-url", "http://login.auth.svc/keys", "rate-limit", "30/m", "callers", "web,\nops/worker, ops/trigger/a.b"))
	got, _ := json.Marshal(policy)
	const want = `{"Namespace":"","Owner":"","Callers":["web","ops/worker","ops/trigger/a.b"],"JWT":{"Issuer":"joe","Audiences":["a","b"],` +
		`"Keys":"http://login.auth.svc/keys","Trusted":["login.auth.svc:80","[::1]:5556"]},"Rate":{"Requests":30,"Per":60000000000}}`
	if string(got) != want {
		t.Errorf("got %s, %v", got, errs)
	}
	for _, value := range []string{"login.auth.svc", "http://login:80", "login:http", ":80"} {
		if _, _, err := Default("localhost").Parse(configMaps{"config-network": {"trusted-key-hosts": value}}); err == nil {
			t.Errorf("%q is taken for a host and a port", value)
		}
	}
}

func TestAWrongPolicyIsBrokenAndSaysWhy(t *testing.T) {
	const issuer = "https://login.example.com/"
	longest := issuer + strings.Repeat("x", maxPolicyText-len(issuer))
	for _, c := range []struct {
		annotations map[string]string
		want        string
	}{
		{ours("rate-limit", "1/h"), ""},
		{ours("rate-limit", "0/s"), "written like 100/s"},
		{ours("rate-limit", "1000000/s"), ""},
		{ours("rate-limit", "1000001/s"), "written like 100/s"},
		{ours("rate-limit", "100"), "written like 100/s"},
		{ours("callers", strings.Repeat("a,", maxListed)), ""},
		{ours("callers", strings.Repeat("a,", maxListed+1)), "1 to 100 entries"},
		{ours("callers", " , "), "1 to 100 entries"},
		{ours("callers", "*"), "must be NAMESPACE"},
		{ours("callers", "web/"), "must be NAMESPACE"},
		{ours("callers", "system:serviceaccount:web:default"), "must be NAMESPACE"},
		{ours("callers", "web/service/till"), "one of these kinds"},
		{ours("jwt-issuer", longest, "jwt-audiences", "a"), ""},
		{ours("jwt-issuer", longest+"x", "jwt-audiences", "a"), "1 to 2048 bytes"},
		{ours("jwt-issuer", "", "jwt-audiences", "a"), "1 to 2048 bytes"},
		{ours("jwt-issuer", issuer), "jwt-audiences"},
		{ours("jwt-audiences", "a"), "jwt-issuer"},
		{ours("jwks-url", issuer, "jwt-audiences", "a"), "jwt-issuer"},
		{ours("jwt-issuer", "joe", "jwt-audiences", "a"), "give the keys' URL"},
		{ours("jwt-issuer", issuer, "jwt-audiences", "a", "jwks-url", "http://127.0.0.1:2379"), "adds 127.0.0.1:2379 to trusted-key-hosts"},
		{ours("jwt-audience", "a"), "would protect nothing"},
		{ours("ratelimit", "1/s"), "would protect nothing"},
		{ours("allowed-callers", "web"), "would protect nothing"},
		{ours("calers", "web"), "would protect nothing"},
		{map[string]string{"rouse.io/Callers": "web"}, "would protect nothing"},
		{map[string]string{"ruose.dev/callers": "web"}, "would protect nothing"},
	} {
		policy, errs := Default("localhost").Policy(c.annotations)
		if policy.Broken != (c.want != "") || policy.Broken && !strings.Contains(errs.ToAggregate().Error(), c.want) {
			t.Errorf("%.100v: got %.300v, want %q", c.annotations, errs, c.want)
		}
	}
	if IsPolicy("example.com/rate-limit") || IsPolicy("grouse.example.com/callers") {
		t.Error("another project's annotation is taken for a slip")
	}
}

func FuzzPolicy(f *testing.F) {
	f.Add("callers", "web, ops/trigger/a", "rate-limit", "5/s")
	f.Add("jwt-issuer", "https://login.example.com", "jwt-audiences", "a")
	s := Default("localhost")
	f.Fuzz(func(t *testing.T, key, value, otherKey, otherValue string) {
		policy, errs := s.Policy(ours(key, value, otherKey, otherValue))
		if (policy != nil) != (IsPolicy("rouse.dev/"+key) || IsPolicy("rouse.dev/"+otherKey)) {
			t.Fatalf("got %+v", policy)
		}
		if policy == nil || policy.Broken && len(errs) > 0 {
			return
		}
		// An empty issuer or list would let any pass.
		if token := policy.JWT; len(errs) > 0 || token != nil && (token.Issuer == "" || len(token.Audiences) == 0) || token == nil && len(policy.Callers) == 0 && policy.Rate == (access.Rate{}) {
			t.Errorf("got %+v, %v", policy, errs)
		}
	})
}
