//go:build linux

package e2e

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

func (u *user) untilRouting(revision, state string) {
	u.t.Helper()
	u.until(revision+" is "+state, func() bool { return u.revision(revision).Labels[servingv1.RoutingStateLabel] == state })
}

// untilFailed returns a Service's Ready condition once that is False.
func (u *user) untilFailed(name string) servingv1.Condition {
	u.t.Helper()
	u.until(name+" has failed", func() bool { return u.service(name).IsFailed() })
	return u.service(name).Status.Condition(servingv1.ConditionReady)
}

func (u *user) untilReady(name string) {
	u.t.Helper()
	u.until(name+" is ready", func() bool { return u.service(name).IsReady() })
}

func TestMetadataReachesChildrenWithoutARevision(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("labelled", plain))
	u.run("kubectl", "label", "ksvc/labelled", "team=blue")
	var config servingv1.Configuration
	var core corev1.Service
	u.until("the label has spread", func() bool {
		config, core = servingv1.Configuration{}, corev1.Service{}
		return u.read("labelled", &config) == nil && config.Labels["team"] == "blue" && u.read("labelled", &core) == nil && core.Labels["team"] == "blue"
	})
	equal(t, "the core Service's route", core.Labels[servingv1.RouteLabel], "labelled")
	equal(t, "the Configuration's generation", config.Generation, 1)
	revision := u.revision("labelled-00001")
	equal(t, "the revision's creator", revision.Annotations[servingv1.CreatorAnnotation], u.service("labelled").Annotations[servingv1.CreatorAnnotation])
	equal(t, "the revision's routes", revision.Annotations[servingv1.RoutesAnnotation], "labelled")

	u.run("kubectl", "label", "ksvc/labelled", "team-", servingv1.VisibilityLabel+"=cluster-local")
	u.until("the URL is internal", func() bool {
		return u.service("labelled").Status.URL == "http://labelled."+u.namespace+".svc.cluster.local"
	})
	equal(t, "status from outside", u.status("labelled", "/"), http.StatusNotFound)
	status, _ := u.ask("http://labelled." + u.namespace + ".svc.cluster.local:8080/")
	equal(t, "status of the internal name from outside", status, http.StatusNotFound)
}

func TestStandaloneRouteFollowsItsConfiguration(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(`{apiVersion: serving.knative.dev/v1, kind: Route, metadata: {name: front}, spec: {traffic: [{configurationName: back, percent: 100}]}}`)
	reason := func() string {
		var route servingv1.Route
		u.must(u.read("front", &route))
		if route.IsReady() {
			return "ready at " + route.Status.Traffic[0].RevisionName
		}
		return route.Status.Condition(servingv1.ConditionReady).Reason
	}
	u.until("the Route misses its Configuration", func() bool { return reason() == "ConfigurationMissing" })
	for _, step := range []struct{ target, revision string }{{"One", "back-00001"}, {"Two", "back-00002"}} {
		u.apply(`{apiVersion: serving.knative.dev/v1, kind: Configuration, metadata: {name: back}, spec: {template: {spec: {containers: [
			{image: ` + appImage + `, env: [{name: TARGET, value: ` + step.target + `}]}]}}}}`)
		u.until("the Route is ready", func() bool { return reason() == "ready at "+step.revision })
		equal(t, "answer", u.get("front", "/"), "Hello "+step.target+"!\n")
		u.untilRouting(step.revision, servingv1.RoutingStateActive)
	}
	u.untilRouting("back-00001", servingv1.RoutingStateReserve)
	u.untilReplicas("back-00001", 0)
}

func TestPinnedTrafficLeavesANewRevisionReadyAndAsleep(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	pin := "  traffic: [{revisionName: pinned-00001, percent: 100}]\n"
	u.apply(greeting("pinned", "Old") + pin)
	u.apply(greeting("pinned", "New") + pin)
	equal(t, "answer", u.get("pinned", "/"), "Hello Old!\n")
	u.untilRouting("pinned-00002", servingv1.RoutingStateReserve)
	u.untilReplicas("pinned-00002", 0)
	u.run("rouse", "traffic", "pinned", "@latest=100")
	equal(t, "answer after the switch", u.get("pinned", "/"), "Hello New!\n")
	u.run("rouse", "rollback", "pinned")
	equal(t, "answer after the rollback", u.get("pinned", "/"), "Hello Old!\n")

	output := u.fails(greeting("pinned", "New")+"  traffic: [{revisionName: pinned-00009, percent: 100}]\n", "rouse", "apply", "-f", "-")
	contains(t, output, `"pinned-00009" does not exist`)
	equal(t, "answer after a wrong split", u.get("pinned", "/"), "Hello Old!\n")
}

func TestNamedRevisions(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	named := func(name, target string) string {
		return ksvc("named", "{metadata: {name: "+name+"}, spec: {containers: [{image: APP, env: [{name: TARGET, value: "+target+"}]}]}}") +
			"  traffic: [{revisionName: " + name + ", percent: 100}]\n"
	}
	for _, step := range [][2]string{{"named-a", "A"}, {"named-b", "B"}, {"named-a", "A"}} {
		u.apply(named(step[0], step[1]))
		equal(t, "answer", u.get("named", "/"), "Hello "+step[1]+"!\n")
	}
	contains(t, u.fails(named("named-b", "C"), "rouse", "apply", "-f", "-"), "exists with another spec")
	equal(t, "answer after a taken name", u.get("named", "/"), "Hello A!\n")
}

func TestServiceMadeAgainAtOnce(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for _, target := range []string{"One", "Two", "Three"} {
		u.apply(greeting("again", target))
		equal(t, "answer", u.get("again", "/"), "Hello "+target+"!\n")
		u.must(u.client.Delete(t.Context(), u.service("again")))
	}
}

func TestTagCannotTakeAnotherServicesHost(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(greeting("beta-shop", "Holder"))
	output := u.fails(greeting("shop", "Tag")+"  traffic: [{tag: beta, latestRevision: true, percent: 100}]\n", "rouse", "apply", "-f", "-")
	contains(t, output, `"beta-shop"`, "does not own")
	equal(t, "the held host", u.get("beta-shop", "/"), "Hello Holder!\n")
	equal(t, "the main host", u.get("shop", "/"), "Hello Tag!\n")

	u.run("rouse", "delete", "beta-shop")
	u.untilReady("shop")
	equal(t, "the freed host", u.get("beta-shop", "/"), "Hello Tag!\n")
}

func TestSupersededRevisionThatNeverStartedIsStopped(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("mistaken", "{spec: {containers: [{image: APP, args: [deaf]}]}}"), "--wait=false")
	u.until("the program runs", func() bool { return u.programs("mistaken-00001") == 1 })
	u.until("the service has its URL", func() bool { return u.service("mistaken").Status.URL != "" })
	equal(t, "status with no ready revision", u.status("mistaken", "/"), http.StatusServiceUnavailable)
	u.apply(ksvc("mistaken", plain))
	u.until("the program has ended", func() bool { return u.programs("mistaken-00001") == 0 })
}

// These are the calls of `kn service import`, with what `kn service export` writes.
func TestImportedRevisionsServeAndHoldNothingUp(t *testing.T) {
	t.Parallel()
	t.Run("named template", func(t *testing.T) { checkImport(t, "{name: moved-00009}", `{"name": null}`) })
	t.Run("generated names", func(t *testing.T) { checkImport(t, "{}", "{}") })
}

func checkImport(t *testing.T, metadata, nextMetadata string) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("moved", "{metadata: "+metadata+", spec: {containers: [{image: APP}]}}")+
		"  traffic: [{latestRevision: true, revisionName: moved-00009, percent: 100}, {tag: old, revisionName: moved-00002}]\n", "--wait=false")
	var config servingv1.Configuration
	u.until("the Configuration exists", func() bool { return u.read("moved", &config) == nil })
	u.apply(`{apiVersion: serving.knative.dev/v1, kind: Revision, metadata: {name: moved-00002,
		labels: {serving.knative.dev/configuration: moved, serving.knative.dev/service: moved, serving.knative.dev/configurationGeneration: "2"},
		ownerReferences: [{apiVersion: serving.knative.dev/v1, kind: Configuration, name: moved, controller: true, uid: ` + string(config.UID) + `}]},
		spec: {containers: [{image: ` + appImage + `, env: [{name: TARGET, value: Imported}]}]}}`)
	u.untilReady("moved")
	equal(t, "the imported revision", u.get("old-moved", "/"), "Hello Imported!\n")
	equal(t, "the latest revision", u.get("moved", "/"), "Hello World!\n")
	equal(t, "its name", u.service("moved").Status.LatestReadyRevisionName, "moved-00009")
	u.run("kubectl", "patch", "ksvc", "moved", "--type=merge", "-p", `{"spec": {"template": {"metadata": `+nextMetadata+
		`, "spec": {"containers": [{"image": "`+appImage+`", "env": [{"name": "TARGET", "value": "Next"}]}]}}}}`)
	u.untilReady("moved")
	equal(t, "the next revision", u.get("moved", "/"), "Hello Next!\n")
}
