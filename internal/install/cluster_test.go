package install

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/dynamic/fake"
	"sigs.k8s.io/yaml"
)

// holding returns a cluster that only stores its objects.
func holding(t *testing.T, objects ...*object) *Cluster {
	lists := map[schema.GroupVersionResource]string{}
	for kind, resource := range resources {
		lists[resource] = kind + "List"
	}
	api := fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists)
	for _, obj := range objects {
		must(t, api.Tracker().Create(resources[obj.GetKind()], obj, obj.GetNamespace()))
	}
	return &Cluster{api: api, say: t.Logf}
}

// stored takes an object's name as NAMESPACE/NAME, and the rest as YAML.
func stored(t *testing.T, kind, name, rest string) *object {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte("{apiVersion: " + resources[kind].GroupVersion().String() + ", kind: " + kind + ", " + rest + "}"))
	must(t, err)
	obj := &object{}
	must(t, obj.UnmarshalJSON(data))
	namespace, name, _ := strings.Cut(name, "/")
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func TestAnUpgradeKeepsEarlierChoices(t *testing.T) {
	for _, o := range []Options{{NATS: new("nats://a"), S3: new("s3://code")}, {
		Replicas: new(int32(1)), PullSecret: new("login"), S3: new("s3://code"), Domain: new("example.com"), ServiceType: new("NodePort"),
		IngressClass: new("traefik"), ParentGateway: new("a/b"), ProxyPods: new("a/b=c"), RuntimeMirror: new("a.io/b"), EventReplicas: new(int32(1)),
	}} {
		first := rendered(t, o)
		earlier, err := holding(t, first...).earlierChoices(t.Context())
		must(t, err)
		chosen, err := earlier.with(Options{})
		must(t, err)
		second, err := chosen.render()
		must(t, err)
		equal(t, "the upgrade", second, first)
	}
}

func TestAnOperatorsNATSTakesThePlaceOfTheStorage(t *testing.T) {
	objects := rendered(t, Options{NATS: new("tls://a:1")})
	equal(t, "the URL", variable(all[appsv1.Deployment](t, objects)[controller].Spec.Template.Spec.Containers[0], natsVariable), "tls://a:1")
	for _, obj := range objects {
		if strings.HasPrefix(obj.GetName(), events) {
			t.Errorf("there is a %s %s", obj.GetKind(), obj.GetName())
		}
	}
	if _, err := (choices{image: image, nats: "tls://a:1"}).with(Options{EventReplicas: new(int32(1))}); err == nil {
		t.Error("--event-replicas is accepted, and has no effect")
	}
}

func TestTheNumberOfEventServersCannotChange(t *testing.T) {
	claim := func(ordinal string) *object {
		return stored(t, "PersistentVolumeClaim", Namespace+"/"+eventClaim+ordinal, "")
	}
	for name, c := range map[string]struct {
		objects   []*object
		has, want int32
	}{
		"three":              {rendered(t, Options{}), 3, 1},
		"one":                {rendered(t, Options{EventReplicas: new(int32(1))}), 1, 3},
		"three, uninstalled": {[]*object{claim("0"), claim("1"), claim("2")}, 3, 1},
		"one, uninstalled":   {[]*object{claim("0")}, 1, 3},
	} {
		earlier, err := holding(t, c.objects...).earlierChoices(t.Context())
		must(t, err)
		if _, err := earlier.with(Options{Image: new(image), EventReplicas: &c.want}); err == nil || !strings.Contains(err.Error(), "delete pvc "+eventClaim+"0") {
			t.Errorf("%s: got %v", name, err)
		}
		chosen, err := earlier.with(Options{Image: new(image)})
		must(t, err)
		objects, err := chosen.render()
		must(t, err)
		set := all[appsv1.StatefulSet](t, objects)[events].Spec
		equal(t, name, *set.Replicas, c.has)
		equal(t, name, variable(set.Template.Spec.Containers[0], serversVariable), strconv.Itoa(int(c.has)))
	}
}

func TestAnUpgradeLeavesTheLoadBalancerAndTheClaim(t *testing.T) {
	earlier, err := holding(t, rendered(t, Options{})...).earlierChoices(t.Context())
	must(t, err)
	chosen, err := earlier.with(Options{IngressClass: new("traefik")})
	must(t, err)
	objects, err := chosen.render()
	must(t, err)
	equal(t, "the Service's type", all[corev1.Service](t, objects)[gateway].Spec.Type, corev1.ServiceTypeLoadBalancer)
	equal(t, "the number of claims", len(all[corev1.PersistentVolumeClaim](t, objects)), 0)
}

func TestARetractionAloneReachesTheNewChoice(t *testing.T) {
	volume, bucket := choices{image: image}, choices{image: image, s3: "s3://code", nats: "nats://a", pullSecrets: []string{"login"}}
	for _, p := range []Plan{{earlier: volume, chosen: bucket}, {earlier: bucket, chosen: volume}} {
		for _, name := range []string{store, controller} {
			partOf := func(c choices) *object {
				objects, err := c.render()
				must(t, err)
				return objects[slices.IndexFunc(objects, func(obj *object) bool { return obj.GetKind() == "Deployment" && obj.GetName() == name })]
			}
			live, wanted := partOf(p.earlier), partOf(p.chosen)
			if p.retraction(wanted) == nil && name == controller { // it only gains, which an apply does
				continue
			}
			patched, err := strategicpatch.StrategicMergeMapPatch(live.Object, p.retraction(wanted), appsv1.Deployment{})
			must(t, err)
			got, want := all[appsv1.Deployment](t, []*object{{Object: patched}}), all[appsv1.Deployment](t, []*object{wanted})
			if !equality.Semantic.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	}
}

func TestSettingsKeepTheirOtherKeys(t *testing.T) {
	c := holding(t,
		stored(t, "ConfigMap", Namespace+"/"+configDomain, `data: {_example: "# a", old.com: "", shop.com: "selector: {app: shop}"}`),
		stored(t, "ConfigMap", Namespace+"/"+configCluster, `data: {ingress-class: nginx, proxy-pods: a/b=c, other: kept}`))
	earlier, err := c.earlierChoices(t.Context())
	must(t, err)
	chosen, err := earlier.with(Options{Image: new(image), Domain: new("new.com"), IngressClass: new(""), ParentGateway: new("a/b")})
	must(t, err)
	for name, want := range map[string]map[string]string{
		configDomain:  {"_example": "# a", "new.com": "", "shop.com": "selector: {app: shop}"},
		configCluster: {"parent-gateway": "a/b", "proxy-pods": "a/b=c", "other": "kept"},
	} {
		must(t, (&Plan{cluster: c, earlier: earlier, chosen: chosen}).patchSettings(t.Context(), name, nil))
		got, err := get[corev1.ConfigMap](t.Context(), c.in("ConfigMap", Namespace), name)
		must(t, err)
		equal(t, name, got.Data, want)
	}
}

func TestRivals(t *testing.T) {
	deployment := func(name, replicas string) *object {
		return stored(t, "Deployment", name, "spec: {replicas: "+replicas+", selector: {matchLabels: {part: a}}}")
	}
	operator := deployment("ops/knative-operator", "1")
	for name, c := range map[string]struct {
		objects []*object
		step    string // "" for no refusal
	}{
		"a stranger's controller": {[]*object{deployment("other/controller", "1")}, ""},
		"stopped":                 {[]*object{deployment("knative-serving/controller", "0")}, ""},
		"running": {[]*object{deployment("knative-serving/webhook", "1"), deployment("knative-serving/activator", "2")},
			"kubectl -n knative-serving scale --replicas=0 deployment activator webhook"},
		"about to stop": {[]*object{deployment("knative-serving/controller", "1"), stored(t, "Pod", "knative-serving/c-1", "metadata: {labels: {part: a}}")}, "pod c-1"},
		"stopping":      {[]*object{deployment("knative-serving/controller", "0"), stored(t, "Pod", "knative-serving/c-1", "metadata: {labels: {part: a}}")}, "pod c-1"},
		"deleted":       {[]*object{stored(t, "Pod", "knative-serving/a-1", "metadata: {labels: {app: activator}}")}, "pod a-1"},
		"evicted":       {[]*object{stored(t, "Pod", "knative-serving/a-1", "metadata: {labels: {app: activator}}, status: {phase: Failed}")}, ""},
		"webhook": {[]*object{stored(t, "MutatingWebhookConfiguration", "/webhook.serving.knative.dev", "")},
			"kubectl delete mutatingwebhookconfiguration/webhook.serving.knative.dev"},
		"operator":               {[]*object{operator, stored(t, "KnativeServing", "knative-serving/a", "")}, "-n ops scale --replicas=0 deployment knative-operator"},
		"operator of no Serving": {[]*object{operator}, ""},
		"operator of Eventing":   {[]*object{operator, stored(t, "KnativeEventing", "knative-eventing/a", "")}, "deployment knative-operator"},
		"Eventing":               {[]*object{deployment("knative-eventing/eventing-controller", "1")}, "-n knative-eventing scale --replicas=0 deployment eventing-controller"},
		"Eventing's webhook":     {[]*object{stored(t, "ValidatingWebhookConfiguration", "/validation.webhook.eventing.knative.dev", "")}, "/validation.webhook.eventing"},
		"Kubeless's Kafka":       {[]*object{deployment("kubeless/kafka-trigger-controller", "1")}, "deployment kafka-trigger-controller"},
		"Kubeless":               {[]*object{deployment("kubeless/kubeless-controller-manager", "1")}, "-n kubeless scale"},
	} {
		err := holding(t, c.objects...).refuseRivals(t.Context())
		if (err == nil) != (c.step == "") || err != nil && !strings.Contains(err.Error(), c.step) {
			t.Errorf("%s: got %v, want %q", name, err, c.step)
		}
	}
}

func TestStoredVersionsStayUnserved(t *testing.T) {
	const name = "services.serving.knative.dev"
	fit := func(live string) ([]*object, error) {
		objects := slices.DeleteFunc(rendered(t, Options{}), func(obj *object) bool { return obj.GetName() != name })
		return objects, fitCRD(objects[0], stored(t, "CustomResourceDefinition", "/"+name, live))
	}
	objects, err := fit("spec: {conversion: {strategy: Webhook}}, status: {storedVersions: [v1beta1, v1]}")
	must(t, err)
	versions := all[apiextensionsv1.CustomResourceDefinition](t, objects)[name].Spec.Versions
	if len(versions) != 2 || !versions[0].Storage || versions[1].Name != "v1beta1" || versions[1].Served || versions[1].Storage {
		t.Errorf("got %d versions, or the old one in use", len(versions))
	}
	if _, err := fit("spec: {conversion: {strategy: Webhook}}, status: {storedVersions: [v1alpha1, v1]}"); err == nil {
		t.Error("objects that need conversion are taken over")
	}
	for version, differs := range map[string]bool{"v1beta1": true, "v1beta2": false} {
		equal(t, "whether a PingSource of "+version+" needs conversion", hasOtherFields("pingsources.sources.knative.dev", version), differs)
	}
}

func TestUninstall(t *testing.T) {
	const made = "metadata: {labels: {app.kubernetes.io/managed-by: rouse}}"
	c := holding(t, append(rendered(t, Options{Domain: new("example.com")}),
		stored(t, "Secret", Namespace+"/rouse-keys", ""), stored(t, "Secret", Namespace+"/rouse-s3", ""), stored(t, "Secret", "shop/theirs", made),
		stored(t, "Ingress", Namespace+"/host", made), stored(t, "Pod", "shop/instance", made), stored(t, "Pod", "shop/database", ""))...)
	var removed []string
	must(t, c.Uninstall(t.Context(), false, true, func(name string) { removed = append(removed, name) }))
	equal(t, "what goes first", removed[:3], []string{"mutatingwebhookconfiguration/rouse", "validatingwebhookconfiguration/rouse", "apiservice/v1.rouse.dev"})
	equal(t, "what goes last", removed[len(removed)-3:], []string{"ingress/host", "secret/rouse-keys", "pod/instance in shop"})
	for _, name := range removed {
		if kind, _, _ := strings.Cut(name, "/"); slices.Contains([]string{"namespace", "customresourcedefinition", "configmap", "persistentvolumeclaim"}, kind) {
			t.Errorf("%s is deleted", name)
		}
	}
	must(t, c.Uninstall(t.Context(), false, true, func(name string) { t.Errorf("%s is deleted twice", name) }))
}

func TestTrouble(t *testing.T) {
	for status, want := range map[string]string{
		`{conditions: [{type: PodScheduled, status: "False", message: no room}]}`:                                  "no room",
		`{containerStatuses: [{state: {waiting: {reason: ImagePullBackOff, message: denied}}}]}`:                   "(denied); check --image",
		`{containerStatuses: [{state: {waiting: {}}, lastState: {terminated: {exitCode: 2, message: "a\nb\n"}}}]}`: "status 2: b",
		`{containerStatuses: [{ready: true, lastState: {terminated: {exitCode: 2}}}]}`:                             "",
	} {
		var pod corev1.Pod
		must(t, yaml.UnmarshalStrict([]byte(status), &pod.Status))
		if got := trouble(pod); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", status, got, want)
		}
	}
}

func TestATakeOverKeepsKnativesDefaultsAndRefusesWhatItCannotRead(t *testing.T) {
	network := func(data string) *Plan {
		return &Plan{cluster: holding(t, stored(t, "ConfigMap", Namespace+"/config-network", "data: {_example: text, "+data+"}"))}
	}
	p := network("autoTLS: Enabled")
	must(t, p.readSettings(t.Context()))
	equal(t, "the defaults to write", p.inherited, map[string]map[string]string{"config-network": {"autocreate-cluster-domain-claims": "false"}})
	must(t, p.inheritSettings(t.Context()))
	must(t, p.readSettings(t.Context()))
	equal(t, "the ConfigMaps that an upgrade writes", len(p.inherited), 0)

	if err := network("http-protocol: Disabled").readSettings(t.Context()); err == nil || !strings.Contains(err.Error(), "http-protocol") {
		t.Errorf("got %v", err)
	}
}
