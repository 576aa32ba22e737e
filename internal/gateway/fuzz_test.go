package gateway

import (
	"bufio"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

func addRequests(f *testing.F) {
	for _, request := range []string{
		head("GET /a/b%2Fc;d?e", "X-Forwarded-For: ::1, \"x\"", "X-Forwarded-Host: a\";for=b", "Rouse_Key: 1", "Connection: X-A, upgrade", "Upgrade: a"),
		head("GET http://DB.shop.svc.cluster.local.:80//open/../x", "X-Real-Ip: 1", "Knative-Serving-Tag: a"),
		head("GET /open;a\\secret/%2e%2e/|"), head("GET /open/secret"), head("OPTIONS *"),
	} {
		f.Add(request)
	}
}

func parsed(t *testing.T, text string) *http.Request {
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(text)))
	if err != nil || r.Method == http.MethodConnect {
		t.Skip()
	}
	r.RemoteAddr = "192.0.2.1:1"
	return r
}

var (
	notInVariable    = regexp.MustCompile(`[^A-Z0-9]`)
	believedVariable = regexp.MustCompile(`^(ROUSE_|KNATIVE_SERVING_|X_FORWARDED_|X_REAL_IP$|FORWARDED$)`)
	forwardedElement = `for=(?:[^";, ]+|"(?:[^"\\]|\\.)*")`
	forwardedForm    = regexp.MustCompile(`^` + forwardedElement + `;host=(?:[^";, ]+|"(?:[^"\\]|\\.)*");proto=https?(, ` + forwardedElement + `)*$`)
)

// Whatever a client sends, the variables that a CGI server would make of the believed headers are the gateway's.
func FuzzClientHeaders(f *testing.F) {
	addRequests(f)
	f.Fuzz(func(t *testing.T, text string) {
		r, g := parsed(t, text), new(Gateway)
		g.dropForged(r)
		out := outbound(t.Context(), r)
		g.setForwarded(out)
		want := map[string]string{"X-Forwarded-For": "192.0.2.1", "X-Forwarded-Host": r.Host, "X-Forwarded-Proto": "http", "Forwarded": "for=192.0.2.1;host=" + quoted(r.Host) + ";proto=http"}
		for name, values := range out.Header {
			variable := notInVariable.ReplaceAllString(strings.ToUpper(name), "_")
			if own, set := want[name]; name != tagHeader && believedVariable.MatchString(variable) && (!set || len(values) != 1 || values[0] != own) {
				t.Errorf("the program gets %s: %q", name, values)
			}
		}
	})
}

// No text of a proxy's client breaks out of its place in Forwarded, and the proxy comes last.
func FuzzProxyHeaders(f *testing.F) {
	addRequests(f)
	f.Fuzz(func(t *testing.T, text string) {
		r := parsed(t, text)
		(&Gateway{trusts: netip.Addr.IsValid}).setForwarded(r)
		if got := r.Header.Get("Forwarded"); !forwardedForm.MatchString(got) || !strings.HasSuffix(r.Header.Get("X-Forwarded-For"), "192.0.2.1") {
			t.Errorf("got %q and %q", got, r.Header["X-Forwarded-For"])
		}
	})
}

// The world finds no internal host, and a caller inside finds one by a bare name only in its own namespace.
func FuzzHost(f *testing.F) {
	for _, host := range []string{"db", "DB.shop:80", "db.shop.svc.cluster.local.", "[db.shop.svc.x]:1", "a.test"} {
		f.Add(host)
	}
	var table Table
	table.Set("db", []Host{{Name: InternalHost("db", "shop"), Internal: true}, {Name: "a.test"}})
	f.Fuzz(func(t *testing.T, host string) {
		r := &http.Request{Host: host}
		if found := (&Gateway{table: &table}).hostOf(r); found != nil && found.Internal {
			t.Errorf("the world finds %s", found.Name)
		}
		if found := (&Gateway{table: &table, callers: "other"}).hostOf(r); found != nil && (!found.Internal || !strings.Contains(strings.ToLower(host), "db.shop")) {
			t.Errorf("another namespace finds %s", found.Name)
		}
	})
}

// The path that a program gets is the client's, and after a rewrite it falls under the rule that was passed.
func FuzzPath(f *testing.F) {
	addRequests(f)
	host := &Host{Paths: []Path{{Prefix: "/open", Base: "/open"}, {Prefix: "/open/secret", Base: "/open/secret"}, {}}}
	f.Fuzz(func(t *testing.T, text string) {
		r := parsed(t, text)
		if !strings.HasPrefix(r.URL.Path, "/") {
			return
		}
		if sent, err := url.ParseRequestURI(TargetOf(*r.URL).RequestURI()); err != nil || sent.Path != r.URL.Path {
			t.Fatalf("%q is sent as %v, with error %v", r.URL.Path, sent, err)
		}
		rule, rest := host.longest(r.URL.Path)
		sent, err := url.ParseRequestURI(TargetOf(*rule.rewrite(*r.URL, rest)).RequestURI())
		if err != nil {
			t.Fatal(err)
		}
		if then, _ := host.longest(sent.Path); then != rule {
			t.Errorf("%q passes %q and is sent as %q", r.URL.Path, rule.Prefix, sent.Path)
		}
	})
}
