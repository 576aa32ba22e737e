//go:build linux && cluster

package e2e

import (
	"strings"
	"testing"
)

const knativesController = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: controller}, spec: {selector: {matchLabels: {app: controller}},
  template: {metadata: {labels: {app: controller}}, spec: {terminationGracePeriodSeconds: 1, containers: [{name: c, image: ` + appImage + `, imagePullPolicy: Never, args: [deaf]}]}}}}`

// Between the two installs the test gives the objects what Knative would have left on them.
func TestUninstallKeepsTheObjectsAndAnInstallTakesThemOver(t *testing.T) {
	u, c := eventUser(t)
	operator := u.operator()
	u.apply(greeting("shop", "Old"))
	u.apply(greeting("shop", "New") + "  traffic: [{tag: old, revisionName: shop-00001, percent: 30}, {latestRevision: true, percent: 70}]\n")
	u.run("rouse", "domain", "add", "shop.example.org", "shop")
	u.holdEvents()
	u.untilPublished("kept")
	stored := func() string {
		return u.run("kubectl", "get", "ksvc,configurations,routes,revisions", "-o", "jsonpath={range .items[*]}{.metadata.uid} {.metadata.generation} {.status.traffic}{end}")
	}
	before := stored()

	u.operator().run("rouse", "install", "--uninstall")
	u.until("no Pod is left", func() bool { return u.run("kubectl", "get", "pods", "-A", "-o", "name") == "" })
	equal(t, "the objects", stored(), before)

	u.run("kubectl", "patch", "route", "shop", "--type", "merge", "-p", `{"metadata": {"finalizers": ["routes.serving.knative.dev"]}}`)
	u.run("kubectl", "patch", "domainmapping", "shop.example.org", "--type", "merge", "-p", `{"metadata": {"finalizers": ["domainmappings.serving.knative.dev"]}}`)
	u.run("kubectl", "patch", "broker", "default", "--type", "merge", "-p", `{"metadata": {"finalizers": ["brokers.eventing.knative.dev"]}}`)
	u.run("kubectl", "patch", "trigger", "late", "--type", "merge", "-p", `{"metadata": {"finalizers": ["triggers.eventing.knative.dev"]}}`)
	u.create("{apiVersion: kubeless.io/v1beta1, kind: HTTPTrigger, metadata: {name: ending, finalizers: [kubeless.io/httptrigger]}, spec: {function-name: late}}")
	u.run("kubectl", "delete", "httptrigger", "ending", "--wait=false")
	u.run("kubectl", "patch", "revision", "shop-00001", "--subresource", "status", "--type", "merge", "-p", `{"status": {"containerStatuses": [{"name": "user-container"}]}}`)
	u.run("kubectl", "label", "clusterdomainclaim", "shop.example.org", "rouse.dev/made-on-demand-")
	_, err := u.try(ksvc("meanwhile", plain), "kubectl", "-n", "kube-public", "apply", "-f", "-")
	u.must(err)
	contains(t, u.fails("", "rouse", "logs", "shop"), "rouse install")
	owner := u.run("kubectl", "get", "service", "shop", "-o", "jsonpath={.metadata.ownerReferences}")
	for name, spec := range map[string]string{"shop": "type: ExternalName, externalName: kourier-internal.kourier-system.svc.cluster.local", "old-shop": "clusterIP: None"} {
		_, err := u.try("{apiVersion: v1, kind: Service, metadata: {name: "+name+", ownerReferences: "+owner+"}, spec: {"+spec+", ports: [{name: http2, port: 80}]}}", "kubectl", "replace", "--force", "-f", "-")
		u.must(err)
	}
	_, err = operator.try(knativesController, "kubectl", "apply", "-f", "-")
	u.must(err)
	contains(t, operator.fails("", "rouse", "install", "--image", platformImage), "nothing was changed", "scale --replicas=0 deployment controller")
	operator.run("kubectl", "delete", "deployment", "controller", "--cascade=foreground")
	u.operator().run("rouse", "install", "--image", platformImage)

	u.untilAnswer("old-shop", "/", "Hello Old!\n")
	seen := map[string]bool{}
	u.until("both revisions have answered", func() bool {
		seen[u.get("shop", "/")] = true
		return len(seen) == 2
	})
	u.untilAnswer("shop", "/fetch?url=http://old-shop", "Hello Old!\n")
	u.until("the Route's own name answers inside", func() bool {
		_, body := u.ask(u.url("shop", "/fetch?url=http://shop"))
		return strings.HasPrefix(body, "Hello")
	})
	u.untilReady("shop")
	other := &user{t, u.server, "kube-public"}
	other.untilReady("meanwhile")
	other.run("rouse", "delete", "meanwhile")
	equal(t, "the objects after the take-over", stored(), before)
	u.apply(c.forwarder("late", "1"))
	c.awaitEvents(u, "late", "kept")
	equal(t, "HTTPTriggers", u.run("kubectl", "get", "httptriggers", "-o", "name"), "")
	u.run("kubectl", "delete", "trigger/late", "broker/default", "ksvc/shop", "domainmapping/shop.example.org", "--cascade=foreground", "--timeout", "3m")
	equal(t, "claims", u.run("kubectl", "get", "clusterdomainclaims", "-o", "name"), "")
}

func TestTheKustomizeBaseIsWhatIsInstalled(t *testing.T) {
	u := soleUser(t)
	generations := func() string {
		return u.operator().run("kubectl", "get", "deployments,statefulsets", "-o", "jsonpath={.items[*].metadata.generation}")
	}
	before := generations()
	u.operator().run("kubectl", "apply", "--server-side", "-k", root+"/deploy")
	equal(t, "generations", generations(), before)
}
