//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"testing"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/api/serving/v1beta1"
)

func mapping(domain, spec string) string {
	return fmt.Sprintf("{apiVersion: serving.knative.dev/v1beta1, kind: DomainMapping, metadata: {name: %s}, spec: %s}\n", domain, spec)
}

func toService(name string) string {
	return "{ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: " + name + "}}"
}

// untilMapping waits for a reason of the Ready condition, or for Ready if the reason is empty.
func (u *user) untilMapping(domain, reason string) *v1beta1.DomainMapping {
	u.t.Helper()
	var m *v1beta1.DomainMapping
	u.until(domain+" has the reason "+reason, func() bool {
		m = new(v1beta1.DomainMapping)
		u.must(u.read(domain, m))
		return m.Status.Condition(servingv1.ConditionReady).Reason == reason && (m.IsReady() || m.IsFailed())
	})
	return m
}

func (u *user) expectAnswer(url string, status int, body string, headers ...string) {
	u.t.Helper()
	if gotStatus, got := u.ask(url, headers...); gotStatus != status || body != "" && got != body {
		u.t.Errorf("%s: got %d %q, want %d %q", url, gotStatus, got, status, body)
	}
}

func TestDomainGoesToItsFirstNamespaceAndThenToTheNext(t *testing.T) {
	t.Parallel()
	const domain, url = "contested.example.org", "http://contested.example.org:8080"
	first := newUser(t)
	second := first.elsewhere()
	first.apply(greeting("shop", "First"))
	second.apply(greeting("shop", "Second"))
	equal(t, "output", first.run("rouse", "domain", "add", domain, "shop"), url+"\n")
	first.expectAnswer(url+"/host", 200, domain+":8080")
	contains(t, second.fails("", "rouse", "domain", "add", domain, "shop"), "Another namespace holds")

	first.apply(greeting("shop", "Updated"))
	first.expectAnswer(url, 200, "Hello Updated!\n")
	first.run("rouse", "domain", "delete", domain)
	second.untilMapping(domain, "")
	second.expectAnswer(url, 200, "Hello Second!\n")

	second.run("kubectl", "delete", "namespace", second.namespace)
	first.until("the claim is released", func() bool { return first.run("kubectl", "get", "cdc", domain, "--ignore-not-found") == "" })
	first.expectAnswer(url, 404, "")
}

func TestDomainTargets(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(mapping("early.example.org", toService("site")), "--wait=false")
	u.untilMapping("early.example.org", "ResolveFailed")
	u.apply(greeting("site", "Old"))
	u.untilMapping("early.example.org", "")
	u.apply(greeting("site", "New") + "  traffic: [{revisionName: site-00001, percent: 100}, {tag: next, latestRevision: true}]\n")
	u.apply(mapping("next.example.org", "{ref: {apiVersion: v1, kind: Service, name: next-site}}"))
	u.expectAnswer("http://early.example.org:8080", 200, "Hello Old!\n")
	u.expectAnswer("http://next.example.org:8080", 200, "Hello New!\n")

	contains(t, u.fails(mapping(u.host("site"), toService("site")), "rouse", "apply", "-f", "-"), "belongs to another Route")
	contains(t, u.fails(mapping("later.neighbour.localhost", toService("site")), "rouse", "apply", "-f", "-"), "another namespace's services")
	for manifest, says := range map[string]string{
		mapping("single", toService("site")):                                                             "full domain name",
		mapping("a.b.svc.cluster.local", toService("site")):                                              "cluster.local",
		mapping("a.example.org", "{ref: {apiVersion: v1, kind: Service, name: site, namespace: other}}"): "spec.ref.namespace",
		mapping("a.example.org", "{ref: {apiVersion: apps/v1, kind: Deployment, name: site}}"):           "spec.ref.kind",
	} {
		contains(t, u.fails(manifest, "kubectl", "apply", "-f", "-"), says)
	}
	u.run("rouse", "delete", "site")
	u.untilMapping("early.example.org", "ResolveFailed")
}

func TestCallBetweenServicesWakesTheCallee(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	far := u.elsewhere()
	u.apply(ksvc("callee", "{"+drowsy+", spec: {containers: [{image: APP}]}}"))
	u.run("rouse", "deploy", appImage, "--name", "callee", "--private")
	u.apply(ksvc("near", plain))
	far.apply(ksvc("far", plain))
	u.untilReplicas("callee-00002", 0)
	equal(t, "status from outside", u.status("callee", "/"), http.StatusNotFound)

	equal(t, "bare name", u.get("near", "/fetch?url=http://callee/"), "Hello World!\n")
	for _, suffix := range []string{"", ".svc", ".svc.cluster.local"} {
		host := "callee." + u.namespace + suffix
		equal(t, host, far.get("far", "/fetch?url=http://"+host+"/host"), host)
	}
}
