//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/testenv/registry"
)

// tryConfigure patches a ConfigMap of the settings with pairs of key and value.
func (u *user) tryConfigure(name string, pairs ...string) (string, error) {
	data := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		data[pairs[i]] = pairs[i+1]
	}
	patch, err := json.Marshal(map[string]any{"data": data})
	u.must(err)
	return u.try("", "kubectl", "-n", "knative-serving", "patch", "configmap", name, "-p", string(patch))
}

func (u *user) configure(name string, pairs ...string) {
	u.t.Helper()
	_, err := u.tryConfigure(name, pairs...)
	u.must(err)
}

func TestSettingsApplyLive(t *testing.T) {
	u := soleUser(t)
	u.apply(greeting("site", "Old"))
	u.apply(greeting("site", "New") + "  traffic: [{revisionName: site-00001, percent: 100}, {tag: next, latestRevision: true}]\n")

	output, err := u.tryConfigure("config-autoscaler", "stable-window", "soon")
	if err == nil || !strings.Contains(output, `stable-window is "soon"`) {
		t.Errorf("a wrong value gave %v: %s", err, output)
	}
	output, err = u.tryConfigure("config-autoscaler", "min-scale", "2", "stable-windw", "6s")
	u.must(err)
	contains(t, output, "stable-windw is not a known key")
	u.untilReplicas("site-00001", 2)

	u.configure("config-features", "tag-header-based-routing", "Enabled")
	u.configure("config-domain", "example.net", "")
	u.configure("config-network", "domain-template", "{{.Name}}-{{.Namespace}}.{{.Domain}}", "tag-template", "{{.Name}}--{{.Tag}}")
	u.configure("config-defaults", "revision-timeout-seconds", "42")
	const url = "http://site-default.example.net:8080"
	u.until("the URL has changed", func() bool { return u.service("site").Status.URL == url })
	check := func() {
		u.expectAnswer(url, 200, "Hello Old!\n")
		u.expectAnswer(url, 200, "Hello New!\n", "Knative-Serving-Tag", "next")
		u.expectAnswer("http://site--next-default.example.net:8080/header?name=Knative-Serving-Tag", 200, "next")
		u.expectAnswer(u.url("site", "/"), 404, "")
	}
	check()
	u.restart()
	check()
	u.apply(ksvc("later", plain))
	equal(t, "default timeout", *u.revision("later-00001").Spec.TimeoutSeconds, 42)

	u.configure("config-network", "autocreate-cluster-domain-claims", "false")
	contains(t, u.fails("", "rouse", "domain", "add", "site.example.org", "site"), "ask the operator")
	u.apply("{apiVersion: networking.internal.knative.dev/v1alpha1, kind: ClusterDomainClaim, metadata: {name: site.example.org}, spec: {namespace: default}}")
	u.untilMapping("site.example.org", "")
}

func TestOldRevisionsAndTheirImagesAreCollected(t *testing.T) {
	t.Parallel()
	u := ownServer(t)
	r := registry.Start(t)
	pulled := r.Push(t, built("app.tar"), "team/old:v1")
	u.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, type: kubernetes.io/dockerconfigjson, metadata: {name: login}, stringData: {.dockerconfigjson: %q}}", r.DockerConfig()))
	u.apply(ksvc("aging", "{spec: {imagePullSecrets: [{name: login}], containers: [{image: '"+pulled+"'}]}}"))
	u.apply(ksvc("aging", "{metadata: {annotations: {"+servingv1.NoGCAnnotation+": 'true'}}, spec: {containers: [{image: APP}]}}"))
	for _, target := range []string{"3", "4", "5", "6"} {
		u.apply(greeting("aging", target))
	}
	u.run("rouse", "traffic", "aging", "--tag", "aging-00003=kept")
	u.configure("config-gc", "retain-since-create-time", "1s", "retain-since-last-active-time", "1s", "min-non-active-revisions", "1")
	u.until("two revisions are gone", func() bool {
		return apierrors.IsNotFound(u.read("aging-00001", &servingv1.Revision{})) && apierrors.IsNotFound(u.read("aging-00004", &servingv1.Revision{}))
	})
	equal(t, "revisions left", u.run("kubectl", "get", "revisions", "-o", "jsonpath={.items[*].metadata.name}"), "aging-00002 aging-00003 aging-00005 aging-00006")

	u.run("rouse", "delete", "aging")
	u.until("the pulled image is gone", func() bool { return !strings.Contains(u.run("rouse", "image", "list"), "team/old") })
	contains(t, u.run("rouse", "image", "list"), appImage)
}
