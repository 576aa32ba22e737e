//go:build linux

package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	networking "rouse.dev/rouse/api/networking/v1alpha1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/testenv"
)

// httpTrigger takes its spec and annotations in YAML's flow style, without the braces.
func httpTrigger(name, spec string, annotations ...string) string {
	return fmt.Sprintf("---\n{apiVersion: kubeless.io/v1beta1, kind: HTTPTrigger, metadata: {name: %s, annotations: {%s}}, spec: {%s}}\n", name, strings.Join(annotations, ", "), spec)
}

// pathTeller returns a Function that answers with its name, its path and any password.
func pathTeller(name string) string {
	const request = "event['extensions']['request']"
	return "---\n" + functionOf(name, "python", returning("'"+name+" ' + "+request+".path + "+request+".get_header('Authorization', '')")) + "\n"
}

// untilHTTPTrigger waits for a reason of the Ready condition, or for Ready if the reason is empty.
func (u *user) untilHTTPTrigger(name, reason string) (trigger *functions.HTTPTrigger) {
	u.t.Helper()
	testenv.Eventually(u.t, func() error {
		trigger = new(functions.HTTPTrigger)
		u.must(u.read(name, trigger))
		if ready := trigger.Status.Condition(servingv1.ConditionReady); ready.Reason != reason || ready.Status == "Unknown" || trigger.Status.ObservedGeneration != trigger.Generation {
			return fmt.Errorf("the status of %s is %+v", name, trigger.Status)
		}
		return nil
	})
	return trigger
}

func (u *user) untilURLAnswers(url string, want int, headers ...string) {
	u.t.Helper()
	u.until(fmt.Sprintf("%s answers %d", url, want), func() bool {
		status, _ := u.ask(url, headers...)
		return status == want
	})
}

func TestHTTPTriggersShareAHostAndGoWithTheirFunctions(t *testing.T) {
	t.Parallel()
	const host, url = "host-name: paths.example.org, ", "http://paths.example.org:8080"
	u := pythonUser(t)
	u.create(httpTrigger("strips", host+"function-name: one, path: api, gateway: nginx"))
	u.untilHTTPTrigger("strips", "FunctionNotFound")
	u.create(httpTrigger("keeps", host+"function-name: two, path: api/v2, gateway: traefik") + httpTrigger("again", host+"function-name: one, path: /api/v2/") +
		pathTeller("one") + pathTeller("two"))
	equal(t, "URL", u.untilHTTPTrigger("strips", "").Status.URL, url+"/api")
	u.expectAnswer(url+"/api/v1", 200, "one /v1")
	u.untilHTTPTrigger("keeps", "")
	u.expectAnswer(url+"/api/v2/x", 200, "two /api/v2/x")
	u.expectAnswer(url+"/apiary", 404, "")
	contains(t, u.untilHTTPTrigger("again", "PathTaken").Status.Condition("Ready").Message, `"keeps"`)

	// Age does not win a path that is held.
	u.create(httpTrigger("strips", host+"function-name: one, path: api/v2"))
	u.untilHTTPTrigger("strips", "PathTaken")
	u.expectAnswer(url+"/api/v2", 200, "two /api/v2")
	u.create(httpTrigger("strips", "host-name: moved.example.org, function-name: two", "nginx.ingress.kubernetes.io/rewrite-target: /base"))
	u.untilHTTPTrigger("strips", "")
	u.expectAnswer("http://moved.example.org:8080/x", 200, "two /base/x")

	u.until("the trigger belongs to its new Function alone", func() bool {
		return u.run("kubectl", "get", "httptrigger", "strips", "-o", "jsonpath={.metadata.ownerReferences[*].name}") == "two"
	})
	u.run("kubectl", "delete", "function", "two")
	u.until("its triggers and their claim have gone", func() bool {
		return apierrors.IsNotFound(u.read("keeps", new(functions.HTTPTrigger))) && u.run("kubectl", "get", "cdc", "moved.example.org", "--ignore-not-found") == ""
	})
	u.untilHTTPTrigger("again", "")
	u.expectAnswer(url+"/api/v2", 200, "one /api/v2")

	contains(t, u.fails(httpTrigger("both", host+"function-name: one, tls: true, tls-secret: cert"), "kubectl", "apply", "-f", "-"), "spec.tls-secret", "remove one")
	output, err := u.try(httpTrigger("warned", host+"function-name: one", "nginx.ingress.kubernetes.io/limit-rps: '5'"), "kubectl", "apply", "-f", "-")
	u.must(err)
	contains(t, output, "limit-rps has no effect")
}

func TestHTTPTriggerAsksForAPassword(t *testing.T) {
	t.Parallel()
	const url = "http://guarded.example.org:8080/in"
	u := pythonUser(t)
	basic := func(login string) []string {
		return []string{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(login))}
	}
	users := func(file string) {
		u.create(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: users}, data: {auth: %s}}", base64.StdEncoding.EncodeToString([]byte(file))))
	}
	u.apply(pathTeller("inner"))
	u.create(httpTrigger("in", "host-name: guarded.example.org, function-name: inner, path: in, basic-auth-secret: users, cors-enable: true"))
	u.untilHTTPTrigger("in", "AuthFailed")
	u.expectAnswer(url, 503, "", basic("ann:secret")...)

	users("\ufeff# staff\r\nann:$apr1$0j.B/GO3$GD98nSHFIPzKlKcbS1J.7/\r\n")
	contains(t, u.untilHTTPTrigger("in", "").Status.Condition(functions.ConditionAuthReady).Message, u.host("inner"), "asks for no password")
	u.expectAnswer(url, 401, "")
	u.expectAnswer(url, 401, "", basic("ann:wrong")...)
	u.expectAnswer(url, 200, "inner /in", basic("ann:secret")...)

	preflight, err := http.NewRequestWithContext(t.Context(), http.MethodOptions, url, nil)
	u.must(err)
	preflight.Close = true
	res, err := u.transport().RoundTrip(preflight)
	u.must(err)
	u.must(res.Body.Close())
	equal(t, "the preflight", fmt.Sprint(res.StatusCode, res.Header["Access-Control-Allow-Origin"], res.Header["Access-Control-Max-Age"]), "204 [*] [1728000]")

	u.run("kubectl", "label", "function", "inner", servingv1.VisibilityLabel+"="+servingv1.VisibilityClusterLocal)
	u.until("the warning has gone", func() bool {
		return u.untilHTTPTrigger("in", "").Status.Condition(functions.ConditionAuthReady).Message == ""
	})
	equal(t, "the function's own URL", u.status("inner", "/"), 404)

	users("bob:$2y$05$abcdefghijklmnopqrstuuOQiyCxlgf/oeuTqixKmWdcYUh4Hjl0a\n")
	u.untilURLAnswers(url, 401, basic("ann:secret")...)
	u.untilURLAnswers(url, 200, basic("bob:secret")...)
	users("bob:secret\n")
	contains(t, u.untilHTTPTrigger("in", "AuthFailed").Status.Condition("Ready").Message, "line 1")
	u.expectAnswer(url, 503, "", basic("bob:secret")...)
}

func TestHTTPTriggerTakesAsynchronousCalls(t *testing.T) {
	t.Parallel()
	const origin = "http://jobs.example.org:8080"
	u := pythonUser(t)
	u.apply(strings.Replace(pathTeller("worker"), "{name: worker}", `{name: worker, annotations: {rouse.dev/async: "true"}}`, 1))
	u.run("kubectl", "create", "secret", "generic", "users", "--from-literal", "auth=ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=")
	u.create(httpTrigger("jobs", "host-name: jobs.example.org, function-name: worker, path: jobs, gateway: nginx, basic-auth-secret: users"))
	u.untilHTTPTrigger("jobs", "")
	u.expectAnswer(origin+"/jobs/new", 401, "", "Prefer", "respond-async")

	call, err := http.NewRequestWithContext(t.Context(), http.MethodPost, origin+"/jobs/new", nil)
	u.must(err)
	call.Close, call.Header["Prefer"] = true, []string{"respond-async"}
	call.SetBasicAuth("ann", "secret")
	res, err := u.transport().RoundTrip(call)
	u.must(err)
	u.must(res.Body.Close())
	equal(t, "status", res.StatusCode, http.StatusAccepted)
	state := origin + res.Header.Get("Location")
	contains(t, state, origin+"/jobs/.rouse/calls/")
	u.expectAnswer(state, 401, "")
	u.until("the call has its result", func() bool {
		_, body := u.ask(state, "Authorization", call.Header.Get("Authorization"))
		return strings.Contains(body, `"body":"worker /new"`)
	})
}

func TestHTTPTriggerWithTLS(t *testing.T) {
	t.Parallel()
	u := pythonUser(t)
	u.apply(pathTeller("site"))
	roots := u.tlsSecret("cert", "named.example.org")
	u.create(httpTrigger("named", "host-name: named.example.org, function-name: site, tls-secret: cert") +
		httpTrigger("ordered", "host-name: ordered.example.org, function-name: site, path: safe, tls: true") +
		httpTrigger("plain", "host-name: ordered.example.org, function-name: site"))
	equal(t, "URL", u.untilHTTPTrigger("named", "").Status.URL, "https://named.example.org:8443")
	u.expectSecure(roots, "https://named.example.org:8443/x", "site /x")

	contains(t, u.untilHTTPTrigger("ordered", "CertificateProvisionFailed").Status.Condition("Ready").Message, "No authority", `"ordered-tls"`)
	u.expectAnswer("http://ordered.example.org:8080/safe", http.StatusMovedPermanently, "")
	u.untilHTTPTrigger("plain", "")
	u.expectAnswer("http://ordered.example.org:8080/x", 200, "site /x")
	roots = u.tlsSecret("ordered-tls", "ordered.example.org")
	u.untilHTTPTrigger("ordered", "")
	u.expectSecure(roots, "https://ordered.example.org:8443/safe", "site /safe")
}

func TestHTTPTriggersKeepToTheirNamespacesHosts(t *testing.T) {
	testenv.Tool(t, "python3")
	first := soleUser(t).elsewhere()
	second := first.elsewhere()
	first.apply(pathTeller("first") + "---\n" + mapping("mapped.example.org", toService("first")))
	second.apply(pathTeller("second"))
	first.create("{apiVersion: networking.internal.knative.dev/v1alpha1, kind: ClusterDomainClaim, metadata: {name: given.example.org}, spec: {namespace: " + first.namespace + "}}")
	t.Cleanup(func() {
		_ = first.client.Delete(context.Background(), &networking.ClusterDomainClaim{ObjectMeta: metav1.ObjectMeta{Name: "given.example.org"}})
	})
	first.create(httpTrigger("held", "host-name: held.example.org, function-name: first, path: a") + httpTrigger("own", "function-name: first, host-name: mapped.example.org"))
	first.untilHTTPTrigger("held", "")
	first.untilHTTPTrigger("own", "NotOwned")
	second.create(httpTrigger("any", "function-name: second"))
	second.untilHTTPTrigger("any", "")
	first.create(httpTrigger("any", "function-name: first, path: other"))
	first.untilHTTPTrigger("any", "HostTaken")
	for name, refusal := range map[string][2]string{
		"held": {"held.example.org", "HostTaken"}, "mapped": {"mapped.example.org", "HostTaken"}, "given": {"given.example.org", "HostTaken"},
		"route": {first.host("first"), "HostReserved"}, "future": {first.host("future"), "HostReserved"}, "below": {"x." + first.host("first"), "HostReserved"},
	} {
		second.create(httpTrigger(name, "function-name: second, path: b, host-name: "+refusal[0]))
		second.untilHTTPTrigger(name, refusal[1])
	}
	check := func() {
		t.Helper()
		first.expectAnswer("http://held.example.org:8080/a", 200, "first /a")
		first.expectAnswer("http://mapped.example.org:8080/b", 200, "first /b")
		first.expectAnswer(first.url("first", "/b"), 200, "first /b")
		first.expectAnswer("http://unknown.example.org:8080/other", 200, "second /other")
		for _, host := range []string{"held.example.org", "given.example.org", first.host("future"), "first." + first.namespace + ".svc.cluster.local"} {
			first.expectAnswer("http://"+host+":8080/b", 404, "")
		}
	}
	check()
	first.restart()
	check()

	// The trigger that was turned away does not get the host while its holder has none.
	first.run("kubectl", "delete", "httptrigger", "held")
	first.until("the claim is released", func() bool { return first.run("kubectl", "get", "cdc", "held.example.org", "--ignore-not-found") == "" })
	first.restart()
	first.create(httpTrigger("held", "host-name: held.example.org, function-name: first, path: a"))
	first.untilHTTPTrigger("held", "")
	check()

	first.run("kubectl", "delete", "httptrigger", "held")
	second.create(httpTrigger("held", "host-name: held.example.org, function-name: second, path: c"))
	second.untilHTTPTrigger("held", "")
	second.run("kubectl", "delete", "httptrigger", "any")
	second.untilURLAnswers("http://unknown.example.org:8080/other", 404)
}
