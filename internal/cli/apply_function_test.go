package cli_test

import (
	"fmt"
	"strings"
	"testing"
)

// functionYAML has the oddities of published manifests, and ends inside the spec.
func functionYAML(code string) string {
	return fmt.Sprintf(`---
apiVersion: kubeless.io/v1beta1
kind: Function
metadata: {name: hello, label: {a: b}, creationTimestamp: null, generation: 1}
status: {}
spec:
  runtime: python
  handler: hello.foo
  schedule: ""
  function: %q
  horizontalPodAutoscaler: {metadata: {creationTimestamp: null}, spec: {maxReplicas: 0, scaleTargetRef: {kind: "", name: ""}}}
`, code)
}

func autoscalerYAML(version, target, rest string) string {
	return fmt.Sprintf("---\napiVersion: autoscaling/%s\nkind: HorizontalPodAutoscaler\nmetadata: {name: scaler}\nspec: {scaleTargetRef: {kind: Deployment, name: %s}, %s}\n", version, target, rest)
}

const applyNow = "apply --wait=false -f -"

func TestApplyIsLenientWithFunctions(t *testing.T) {
	u := newUser(t)
	large := helloPy + strings.Repeat("# padding\n", 60_000)
	u.typing(functionYAML(large)).runs(applyNow).prints(`hello created`).says(`Warning: .*metadata.label`)
	u.typing(functionYAML(large)).runs(applyNow).prints(`hello unchanged`)
	u.typing(functionYAML(large + "#")).runs(applyNow).prints(`hello configured`)
	before := u.function("hello")
	if before.Spec.Function != large+"#" {
		t.Error("the source is not the last one")
	}
	labelled := u.typing(strings.Replace(functionYAML(large+"#"), "label:", "labels:", 1))
	labelled.runs(applyNow).prints(`hello configured`)
	labelled.runs(applyNow).prints(`hello unchanged`)
	if u.function("hello").Generation == before.Generation {
		t.Error("a wait could not tell a change of labels from none")
	}
}

func TestAnAutoscalerBecomesItsFunctionsScaling(t *testing.T) {
	u := newUser(t)
	fn, v1 := functionYAML(helloPy), autoscalerYAML("v1", "hello", "maxReplicas: 3, targetCPUUtilizationPercentage: 50")
	u.typing(v1).fails(applyNow).says(`no function "hello"`, `autoscaling.knative.dev`)
	u.typing(fn+autoscalerYAML("v2", "hello", "minReplicas: 3, maxReplicas: 2")).fails(applyNow).says(`nothing was changed`, `maxReplicas`)
	u.typing(fn + v1 + strings.Replace(v1, "name: scaler", "name: second", 1)).fails(applyNow).says(`already scales`)
	u.typing(fn + strings.Replace(v1, "Deployment", "StatefulSet", 1)).fails(applyNow).says(`names no function's Deployment`)
	u.hasNoFunction("hello")

	u.typing(v1 + fn).runs(applyNow).prints(`hello created\n\S+/scaler created`)
	u.typing(v1 + fn).runs(applyNow).prints(`hello unchanged\n\S+/scaler unchanged`)
	u.typing(fn).runs(applyNow).prints(`hello unchanged`)
	u.runs("autoscale list").prints(`scaler +\S+ +hello +1 +3 +cpu +50\n`)

	both := u.typing(autoscalerYAML("v2alpha1", "hello", `maxReplicas: 5, metrics: [
  {type: Resource, resource: {name: memory, targetAverageValue: 100Mi}}, {type: Object, object: {metricName: function_calls, targetValue: 2k}}]`))
	both.runs(applyNow + " --dry-run").says(`scaler would be configured`)
	both.runs(applyNow).prints(`scaler configured`)
	u.runs("autoscale list").prints(`5 +memory,function_calls +100Mi,2k\n`)
	u.runs("autoscale list -o json").omits("targetCPU")
	both.runs("delete -f -").prints(`scaler deleted`)
	both.fails("delete -f -").says(`there is no \S+/scaler`)
	u.runs("autoscale list").prints(`VALUE\n$`)

	elsewhere := strings.ReplaceAll(v1+fn, "metadata: {name:", "metadata: {namespace: "+u.namespace+"-new, name:")
	u.in("").typing(elsewhere + coreYAML("Namespace", "name: "+u.namespace+"-new", "")).runs(applyNow).prints(`scaler created`)
	u.typing(v1 + fn).runs("delete --ignore-not-found -f -")
	u.hasNoFunction("hello")
}

func TestAKindThatIsNotServedNamesItsSubstitute(t *testing.T) {
	u := newUser(t)
	for kind, advice := range map[string]string{
		"apps/v1 Deployment": `Service of serving.knative.dev`, "extensions/v1beta1 Deployment": `Service of serving.knative.dev`,
		"networking.k8s.io/v1 Ingress": `rouse domain add`, "eventing.knative.dev/v1beta1 Broker": `write apiVersion: eventing.knative.dev/v1\n`,
		"batch/v1 CronJob": `rouse trigger cronjob create`, "sources.knative.dev/v1 KafkaSource": `KafkaTrigger`,
		"monitoring.coreos.com/v1 ServiceMonitor": `no Prometheus`, "k8s.io/v1 Function": `apiVersion: kubeless.io/v1beta1`,
	} {
		version, kind, _ := strings.Cut(kind, " ")
		u.typing(functionYAML(helloPy) + fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: a}}\n", version, kind)).fails(applyNow).says(advice)
	}
	u.hasNoFunction("hello")
}
