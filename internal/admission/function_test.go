package admission

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/settings"
)

// functionWith lays YAML over the spec of a valid Function.
func functionWith(t *testing.T, spec string) *functions.Function {
	t.Helper()
	fn := &functions.Function{Spec: functions.FunctionSpec{Runtime: "python", Handler: "hello.main", Function: "pass"}}
	fn.Name, fn.Namespace = "hello", "default"
	if err := yaml.Unmarshal([]byte(spec), &fn.Spec); err != nil {
		t.Fatal(err)
	}
	return fn
}

func inPod(pod string) string { return "deployment: {spec: {template: {spec: " + pod + "}}}" }

func withAutoscaler(spec string) string {
	return "horizontalPodAutoscaler: {metadata: {name: hello}, spec: {scaleTargetRef: {name: hello}, " + spec + "}}"
}

func TestAWrongFunctionIsRefused(t *testing.T) {
	for spec, want := range map[string]string{
		"runtime: cobol":  "must be one of dotnet",
		"handler: a.b.c":  "MODULE.FUNCTION",
		"handler: ../a.b": "MODULE.FUNCTION",
		"handler: a." + strings.Repeat("é", 201): "more than 200 characters",
		"handler: 'a.b; rm'":                     "MODULE.FUNCTION",
		"function: ''":                           "spec.function is empty",
		"checksum: 'md5:00'":                     "must be sha256:",
		"function-content-type: upload":          "must be sha256:",
		"function-content-type: url":             "http or https URL",
		"timeout: soon":                          "number of seconds",
		"timeout: NaN":                           "number of seconds",
		"deployment: {spec: {replicas: a}}":      "spec.deployment cannot be read",
		"deployment: {spec: {replicas: -1}}":     "min-scale",

		"{function-content-type: base64, function: '%'}":                                                      "must be base64",
		inPod("{containers: [{env: [{name: K_SERVICE}]}]}"):                                                   "spec.deployment.spec.template.spec.containers[0].env[0].name",
		inPod("{hostNetwork: true}"):                                                                          "config-features",
		withAutoscaler("minReplicas: 3, maxReplicas: 2"):                                                      "at least the first",
		withAutoscaler("maxReplicas: 2, metrics: [{resource: {name: cpu}}]"):                                  "needs a target",
		withAutoscaler("maxReplicas: 2, metrics: [{resource: {name: memory, targetAverageUtilization: 50}}]"): "--memory",
	} {
		if _, err := ValidateFunction(functionWith(t, spec), nil, settings.Default("localhost")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", spec, err, want)
		}
	}
}

func TestWhatAFunctionDoesNotGetIsAWarning(t *testing.T) {
	const exported = `
deployment:
  metadata: {creationTimestamp: null}
  spec:
    strategy: {}
    template:
      spec:
        restartPolicy: Always
        initContainers: [{resources: {limits: {memory: 1Gi}}}]
        containers:
        - name: ""
          resources: {limits: {cpu: "0", memory: 128Mi}, requests: {cpu: "0", memory: 128Mi}}
          livenessProbe: {httpGet: {path: /healthz, port: http-function-port}}
          readinessProbe: {httpGet: {path: /healthz, port: 9090}, timeoutSeconds: 3}
  status: {}
service: {ports: [{name: http-function-port, port: 80, protocol: TCP, targetPort: 9090}], selector: {function: hello}, type: ClusterIP}
horizontalPodAutoscaler: {metadata: {creationTimestamp: null}, spec: {maxReplicas: 0, scaleTargetRef: {kind: "", name: ""}}, status: {conditions: null}}`
	for spec, want := range map[string]string{
		exported:                                         "",
		"runtime: python2.7":                             "retired",
		"function-content-type: text+gzip":               "is read as text",
		"deployment: {spec: {replica: 1}}":               `unknown field "spec.replica"`,
		"service: {type: NodePort, ports: [{port: 80}]}": "through the gateway",

		inPod("{terminationGracePeriodSeconds: 5}"):                                                   "terminationGracePeriodSeconds has no effect",
		inPod("{nodeSelector: {disk: ssd}}"):                                                          "spec.deployment.spec.template.spec.nodeSelector has no effect",
		inPod("{initContainers: [{image: a}]}"):                                                       "do not run",
		inPod("{containers: [{env: [{name: PORT}]}]}"):                                                "PORT has no effect",
		inPod("{containers: [{image: example.com/a}]}"):                                               "is not built",
		withAutoscaler("maxReplicas: 2, metrics: [{pods: {metricName: lag, targetAverageValue: 5}}]"): `"lag"`,
	} {
		warnings, err := ValidateFunction(functionWith(t, spec), nil, settings.Default("localhost"))
		if all := strings.Join(warnings, "\n"); err != nil || !strings.Contains(all, want) || len(warnings) != min(len(want), 1) {
			t.Errorf("%s: %q, %v, want %q", spec, warnings, err, want)
		}
	}
}
