package kustomize_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/kustomize"
	"rouse.dev/rouse/internal/testenv"
)

func stock(t *testing.T, dir string) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), testenv.Tool(t, "kubectl"), "kustomize", dir)
	cmd.Stderr = &stderr
	text, err := cmd.Output()
	if err != nil {
		t.Fatalf("kubectl kustomize: %v\n%s", err, &stderr)
	}
	return text
}

func TestNameReferences(t *testing.T) {
	const container = `[{image: i, envFrom: [{configMapRef: {name: ref-map}}, {secretRef: {name: ref-secret}}],
		env: [{name: A, valueFrom: {configMapKeyRef: {name: ref-map}}}, {name: B, valueFrom: {secretKeyRef: {name: ref-secret}}}]}]`
	const pod = `{containers: ` + container + `, initContainers: ` + container + `, imagePullSecrets: [{name: ref-secret}, {name: outside}],
		serviceAccountName: ref-account, volumes: [{configMap: {name: ref-map}}, {secret: {secretName: ref-secret}},
		{persistentVolumeClaim: {claimName: ref-claim}}, {projected: {sources: [{configMap: {name: ref-map}}, {secret: {name: ref-secret}}]}}]}`
	files := tree{
		"base/": "resources: [a.yaml]\nconfigMapGenerator: [{name: ref-map, literals: [a=b]}]\nsecretGenerator: [{name: ref-secret, literals: [a=b]}]",
		"base/a.yaml": documents(
			"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ref-claim}}",
			"{apiVersion: v1, kind: ServiceAccount, metadata: {name: ref-account}}",
			flow("Service", "ref-service", "{template: {spec: "+pod+"}, traffic: [{revisionName: ref-revision}]}"),
			flow("Configuration", "ref-config", "{template: {spec: "+pod+"}}"),
			flow("Revision", "ref-revision", pod),
			flow("Route", "ref-route", "{traffic: [{configurationName: ref-config}, {configurationName: ref-service}, {revisionName: ref-revision}]}"),
			flow("DomainMapping", "a.example", "{ref: {name: ref-service, namespace: default}, tls: {secretName: ref-secret}}"),
			flow("DomainMapping", "b.example", "{ref: {name: ref-route}}"),
			"{apiVersion: kubeless.io/v1beta1, kind: Function, metadata: {name: ref-function}}",
			"{apiVersion: kubeless.io/v1beta1, kind: HTTPTrigger, metadata: {name: a}, spec: {function-name: ref-function, basic-auth-secret: ref-secret}}",
			"{apiVersion: kubeless.io/v1beta1, kind: KafkaTrigger, metadata: {name: a}, spec: {secret: ref-secret, delivery: {deadLetterSink: {ref: {name: ref-function}}}}}",
			"{apiVersion: eventing.knative.dev/v1, kind: Broker, metadata: {name: ref-broker}}",
			"{apiVersion: eventing.knative.dev/v1, kind: Trigger, metadata: {name: a}, spec: {broker: ref-broker, subscriber: {ref: {name: ref-service}}}}",
			"{apiVersion: sources.knative.dev/v1, kind: PingSource, metadata: {name: a}, spec: {sink: {ref: {name: ref-broker}}}}"),
		"": "resources: [base]\nnamePrefix: eu-\nnamespace: shop\n",
	}
	verify := func(t *testing.T, text []byte) {
		if stale := regexp.MustCompile(`(?m)(: ref-.*|ref-(map|secret)|-outside)$`).FindAll(text, -1); stale != nil {
			t.Errorf("%q in\n%s", stale, text)
		}
		parse(t, text).has(t, "DomainMapping/eu-a.example", "spec.ref", "{name: eu-ref-service, namespace: shop}")
	}
	build := func(t *testing.T, dir string) []byte {
		text, err := kustomize.Build(dir)
		must(t, err)
		return text
	}
	t.Run("rouse", func(t *testing.T) { verify(t, build(t, files.write(t))) })

	files[""] += "components: [rouse]"
	dir := files.write(t)
	must(t, os.CopyFS(filepath.Join(dir, "rouse"), os.DirFS("../../deploy/kustomize")))
	t.Run("rouse with the component", func(t *testing.T) { verify(t, build(t, dir)) })
	t.Run("kubectl with the component", func(t *testing.T) { verify(t, stock(t, dir)) })
}

func TestRevisionNamesFollowTheirService(t *testing.T) {
	result := tree{
		"base/": "resources: [a.yaml]\nnameSuffix: -s",
		"base/a.yaml": documents(
			flow("Service", "a", "{template: {metadata: {name: a-b-v2}}, traffic: [{revisionName: a-b-v2}, {revisionName: a-00001}, {latestRevision: true}]}"),
			flow("Configuration", "a-b", "{}"),
			flow("Route", "r", "{traffic: [{revisionName: a-b-00001}, {revisionName: other-00001}]}")),
		"": "resources: [base]\nnamePrefix: p-",
	}.build(t)
	result.has(t, "Service/p-a-s", "spec",
		"{template: {metadata: {name: p-a-s-b-v2}}, traffic: [{revisionName: p-a-s-b-v2}, {revisionName: p-a-s-00001}, {latestRevision: true}]}")
	result.has(t, "Route/p-r-s", "spec.traffic", "[{revisionName: p-a-b-s-00001}, {revisionName: other-00001}]")
}

func TestLabelsReachTheTemplateAndAddNoSelector(t *testing.T) {
	result := tree{
		"base/":       "resources: [a.yaml]\ncommonLabels: {common: a}",
		"base/a.yaml": documents(flow("Service", "a", "{}"), flow("Configuration", "c", "{}"), flow("Route", "r", "{}")),
		"":            "resources: [base]\nlabels: [{pairs: {top: b}}, {pairs: {template: c}, includeTemplates: true}, {pairs: {all: d}, includeSelectors: true}]",
	}.build(t)
	for _, name := range []string{"Service/a", "Configuration/c"} {
		result.has(t, name, "metadata.labels", "{common: a, top: b, template: c, all: d}")
		result.has(t, name, "spec", "{template: {metadata: {labels: {common: a, template: c, all: d}}}}")
	}
	result.has(t, "Route/r", "spec", "{}")
}

func TestOtherKindsComeOutAsFromKubectl(t *testing.T) {
	others := func(pod string) string {
		template := ", metadata: {name: a}, spec: {template: {spec: {" + pod + "}}}}"
		return documents("{apiVersion: apps/v1, kind: Deployment"+template, "{apiVersion: example.com/v1, kind: Gadget"+template, service("k", pod))
	}
	files := tree{
		"":       "resources: [a.yaml, s.yaml]\nnamePrefix: p-\ncommonLabels: {a: b}\npatches: [{path: p.yaml}]\nconfigMapGenerator: [{name: m, files: [twice.yaml]}]",
		"a.yaml": others("containers: [{name: a, image: i, envFrom: [{configMapRef: {name: m}}]}]"),
		"s.yaml": "{apiVersion: v1, kind: Service, metadata: {name: core}, spec: {ports: [{port: 80}]}}",
		"p.yaml": others("containers: [{name: b, image: j}]"),

		"twice.yaml": "a: 1\r\na: 2\r\n",
	}
	got, want := files.build(t), parse(t, stock(t, files.write(t)))
	got.has(t, "Service/p-core", "spec.selector", "{a: b}")
	delete(got, "Service/p-k")
	delete(want, "Service/p-k")
	if !reflect.DeepEqual(got, want) {
		t.Errorf(" got %v\nwant %v", got, want)
	}
}

func TestARepeatedKeyIsRefusedInEveryFile(t *testing.T) {
	patched("containers: [{image: i, image: j}]", "").refused(t, `a.yaml: line 1 repeats the key "image"`)
	patched("containers: [{image: i}]", "containers: [], containers: []").refused(t, `repeats the key "containers"`)
	tree{"": "resources: [base]", "base/": "namePrefix: a\nnamePrefix: b"}.refused(t, `kustomization.yaml: line 2 repeats the key "namePrefix" of line 1`)
}

func TestFilesOutsideTheKustomizationStayOutOfReach(t *testing.T) {
	tree{"": "resources: [base]", "base/": "resources: [../a.yaml]", "a.yaml": service("a", "")}.refused(t, "is not in or below")
}
