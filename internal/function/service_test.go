package function

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/settings"
)

func serviceOf(t *testing.T, manifest string) *servingv1.Service {
	t.Helper()
	var fn functions.Function
	if err := yaml.Unmarshal([]byte(manifest), &fn); err != nil {
		t.Fatal(err)
	}
	service, _, err := Service(&fn, Code{Image: "host.rouse.local/python", Artifact: "sha256:a", Command: []string{"sh", "-c", "echo $(date) $$"}},
		&settings.Defaults{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("200m")}})
	if err != nil {
		t.Fatal(err)
	}
	return service
}

func TestEveryVersionOfAnAutoscalerBecomesAnnotations(t *testing.T) {
	for spec, want := range map[string]string{
		"targetCPUUtilizationPercentage: 60":                                                                                   "class=hpa max-scale=5 metric=cpu min-scale=1 target=60",
		"metrics: [{resource: {name: cpu, targetAverageUtilization: 70}}]":                                                     "class=hpa max-scale=5 metric=cpu min-scale=1 target=70",
		"minReplicas: 0, metrics: [{object: {metricName: function_calls, target: {kind: Service, name: a}, targetValue: 2k}}]": "class=kpa max-scale=5 metric=rps min-scale=0 target=2000 target-utilization-percentage=100",
		`minReplicas: 2, metrics: [{resource: {name: cpu, target: {averageValue: 100m}}}, {resource: {name: memory, target: {averageUtilization: 50}}},
			{pods: {metric: {name: function_calls}, target: {averageValue: "30"}}}]`: "class=hpa max-scale=5 metric=cpu min-scale=2 target=50 extra-targets=memory=64,rps=30",
	} {
		annotations := serviceOf(t, `spec:
  deployment: {spec: {replicas: 4, template: {spec: {containers: [{resources: {limits: {cpu: 200m, memory: 128Mi}}}]}}}}
  horizontalPodAutoscaler: {metadata: {name: a}, spec: {scaleTargetRef: {name: a}, maxReplicas: 5, `+strings.Join(strings.Fields(spec), " ")+"}}").Spec.Template.Annotations
		delete(annotations, functions.ArtifactAnnotation)
		var got []string
		for _, key := range slices.Sorted(maps.Keys(annotations)) {
			_, name, _ := strings.Cut(key, "/")
			got = append(got, name+"="+strings.TrimSuffix(annotations[key], ".autoscaling.knative.dev"))
		}
		if _, errs := settings.Default("localhost").Scaling(annotations, 0); strings.Join(got, " ") != want || len(errs) > 0 {
			t.Errorf("%s:\n got %s %v\nwant %s", spec, got, errs, want)
		}
	}
}

func TestMetadataGoesWhereItHasEffect(t *testing.T) {
	service := serviceOf(t, `
metadata:
  name: hello
  labels: {team: a, function: other, networking.knative.dev/visibility: cluster-local}
  annotations: {rouse.dev/sticky: 1h, rouse.dev/artifact: forged, autoscaling.knative.dev/max-scale: "3", kubectl.kubernetes.io/last-applied-configuration: x}
spec: {handler: hello.main, timeout: "5", deployment: {spec: {replicas: 2}}}`)
	template := service.Spec.Template
	for got, want := range map[string]string{
		fmt.Sprint(service.Labels, service.Annotations):    "map[created-by:kubeless function:hello networking.knative.dev/visibility:cluster-local team:a] map[rouse.dev/sticky:1h]",
		fmt.Sprint(template.Labels):                        "map[created-by:kubeless function:hello team:a]",
		fmt.Sprint(template.Annotations):                   "map[autoscaling.knative.dev/max-scale:3 autoscaling.knative.dev/min-scale:2 rouse.dev/artifact:sha256:a rouse.dev/call-timeout:5s]",
		fmt.Sprint(template.Spec.Containers[0].Command[2]): "echo $$(date) $$$$",
	} {
		if got != want {
			t.Errorf(" got %s\nwant %s", got, want)
		}
	}
	if timeout := serviceOf(t, "spec: {}").Spec.Template.Annotations[functions.CallTimeoutAnnotation]; timeout != "" {
		t.Errorf("a whole program has the call timeout %s", timeout)
	}
}

func TestAnAmountOfCPUCountsSidecarsAndDefaults(t *testing.T) {
	annotations := serviceOf(t, `spec:
  deployment: {spec: {template: {spec: {containers: [{}, {name: side, image: side, resources: {requests: {cpu: 50m}}}]}}}}
  horizontalPodAutoscaler: {metadata: {name: a}, spec: {scaleTargetRef: {name: a}, maxReplicas: 5, metrics: [{resource: {name: cpu, target: {averageValue: 500m}}}]}}`).Spec.Template.Annotations
	if percent := annotations[settings.ScalingPrefix+"target"]; percent != "200" {
		t.Errorf("500m is %s%% of 250m", percent)
	}
}

func TestAnUnusualPortIsAskedOfTheCoreService(t *testing.T) {
	for port, want := range map[string]string{"port: 9000, targetPort: 8080": "9000", "port: 8080, targetPort: 9000": "", "port: 80": "", "targetPort: 9000": ""} {
		if got := serviceOf(t, "spec: {service: {ports: [{"+port+"}]}}").Annotations[functions.ServicePortAnnotation]; got != want {
			t.Errorf("%s: got %q, want %q", port, got, want)
		}
	}
}
