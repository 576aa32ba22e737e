package admission

import (
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"rouse.dev/rouse/deploy"
)

func refuseAll(t *testing.T, wrap func(string) string, base string, rows [][2]string) {
	t.Helper()
	w := newWriter(t)
	for _, row := range rows {
		w.refuse(parse(t, wrap(row[0])), nil, base+row[1])
	}
}

func asIs(text string) string { return text }

func TestRefusedMetadata(t *testing.T) {
	refuseAll(t, asIs, "", [][2]string{
		{manifest(kindService, "name: my.shop", plainTemplate), "metadata.name"},
		{manifest(kindService, "name: "+strings.Repeat("a", 64), plainTemplate), "metadata.name"},
		{manifest(kindService, "generateName: 1-", plainTemplate), "metadata.generateName"},
		{manifest(kindService, "generateName: a-", "template: {metadata: {name: a-b}, spec: {"+plainPod+"}}"), "spec.template.metadata.name"},
		{manifest(kindConfiguration, "name: a, labels: {serving.knative.dev/service: a}, "+ownedBy(kindService), plainTemplate), "metadata.labels.serving.knative.dev/service"},
		{manifest(kindRevision, "name: a, labels: {serving.knative.dev/configuration: a}", plainPod), "metadata.labels.serving.knative.dev/configuration"},
		{withMeta("labels: {networking.knative.dev/visibility: private}"), "metadata.labels.networking.knative.dev/visibility"},
		{withMeta("annotations: {autoscaling.knative.dev/min-scale: '1'}"), "metadata.annotations.autoscaling.knative.dev/min-scale"},
		{withMeta("annotations: {rouse.dev/idle: freeze}"), "metadata.annotations.rouse.dev/idle"},
		{withMeta("annotations: {serving.knative.dev/rollout-duration: 1500ms}"), "metadata.annotations.serving.knative.dev/rollout-duration"},
	})
	refuseAll(t, withTemplateMeta, "spec.template.metadata.", [][2]string{
		{"name: other-one", "name"},
		{"name: shop-One", "name"},
		{"labels: {'a b': c}", "labels"},
		{"labels: {a: 'b c'}", "labels.a"},
		{"labels: {a: 1}", "labels.a"},
		{"annotations: {'a b': c}", "annotations"},
		{"annotations: {autoscaling.knative.dev/maxScale: many}", "annotations.autoscaling.knative.dev/maxScale"},
		{"annotations: {autoscaling.knative.dev/min-scale: 1}", "annotations.autoscaling.knative.dev/min-scale"},
		{"annotations: {networking.knative.dev/visibility: cluster-local}", "annotations.networking.knative.dev/visibility"},
		{"annotations: {rouse.dev/idle: frozen}", "annotations.rouse.dev/idle"},
		{"annotations: {serving.knative.dev/progress-deadline: '60'}", "annotations.serving.knative.dev/progress-deadline"},
	})
}

func TestRefusedTraffic(t *testing.T) {
	refuseAll(t, withTraffic, "spec.traffic", [][2]string{
		{"{percent: 90}", ""},
		{"{percent: 110}, {percent: -10}", "[1].percent"},
		{"{percent: 50.5}", "[0].percent"},
		{"{percent: 100, tag: 1st}", "[0].tag"},
		{"{percent: 100, tag: " + strings.Repeat("a", 60) + "}", "[0].tag"},
		{"{percent: 100, tag: a}, {tag: a}", "[1].tag"},
		{"{percent: 100, url: 'http://a'}", "[0].url"},
		{"{percent: 100, latestRevision: false}", "[0].latestRevision"},
		{"{percent: 100, latestRevision: true, revisionName: a}", "[0].latestRevision"},
		{"{percent: 100, revisionName: a/b}", "[0].revisionName"},
		{"{percent: 100, configurationName: a}", "[0].configurationName"},
	})
	refuseAll(t, route, "spec.traffic", [][2]string{
		{"", ""},
		{"{percent: 100}", "[0].revisionName"},
		{"{percent: 100, revisionName: a, configurationName: b}", "[0].configurationName"},
	})
}

func TestRefusedPods(t *testing.T) {
	refuseAll(t, asIs, podPath, [][2]string{
		{service(""), ".containers"},
		{withSpec("containers: {image: a}"), ".containers"},
		{withSpec("containers: [{image: a}, {image: b}]"), ".containers[*].ports"},
		{withSpec("containers: [{image: 'Shop:1'}]"), ".containers[0].image"},
		{withSpec("containers: [{image: 'https://example.com/shop'}]"), ".containers[0].image"},
		{withSidecar("ports: [{containerPort: 81}]"), ".containers[1].ports"},
		{withSidecar("livenessProbe: {tcpSocket: {}}"), ".containers[1].livenessProbe.tcpSocket.port"},
		{withSidecar("env: [{name: K_REVISION}]"), ".containers[1].env[0].name"},
		{withSpec("containers: [{image: a, name: a}], initContainers: [{image: a, name: a}]"), ".initContainers[0].name"},
	})
	refuseAll(t, withPod, podPath+".", [][2]string{
		{"timeoutSeconds: 601", "timeoutSeconds"},
		{"timeoutSeconds: -1", "timeoutSeconds"},
		{"containerConcurrency: 1001", "containerConcurrency"},
		{"containerConcurrency: '1'", "containerConcurrency"},
		{"automountServiceAccountToken: true", "automountServiceAccountToken"},
		{"imagePullSecrets: [{}]", "imagePullSecrets[0].name"},
		{"hostNetwork: true", "hostNetwork"},
		{"hostPID: true", "hostPID"},
		{"hostIPC: true", "hostIPC"},
		{"runtimeClassName: ../runc", "runtimeClassName"},
		{"securityContext: {sysctls: [{name: a, value: b}]}", "securityContext.sysctls"},
		{"securityContext: {seccompProfile: {type: Unconfined}}", "securityContext.seccompProfile"},
		{"initContainers: [{image: a, securityContext: {seccompProfile: {type: Unconfined}}}]", "initContainers[0].securityContext.seccompProfile"},
		{"securityContext: {fsGroup: -1}", "securityContext.fsGroup"},
		{"hostAliases: [{ip: here}]", "hostAliases[0].ip"},
		{`hostAliases: [{ip: 192.0.2.1, hostnames: ["a\nb"]}]`, "hostAliases[0].hostnames[0]"},
		{"dnsPolicy: None", "dnsConfig.nameservers"},
		{"dnsConfig: {searches: ['a b']}", "dnsConfig.searches[0]"},
		{"affinity: {nodeAfinity: {}}", "affinity.nodeAfinity"},
		{"initContainers: [{image: a, readinessProbe: {tcpSocket: {port: 1}}}]", "initContainers[0].readinessProbe"},
		{"volumes: [{name: v, emptyDir: {}}]", "volumes[0].name"},
	})
}

func TestRefusedContainers(t *testing.T) {
	refuseAll(t, withContainer, containerPath+".", [][2]string{
		{"name: queue-proxy", "name"},
		{"name: My_App", "name"},
		{"imagePullPolicy: always", "imagePullPolicy"},
		{"args: [a, 1]", "args[1]"},
		{"ports: [{containerPort: 80}, {containerPort: 81}]", "ports"},
		{"ports: [{containerPort: 8012}]", "ports[0].containerPort"},
		{"ports: [{containerPort: 65536}]", "ports[0].containerPort"},
		{"ports: [{containerPort: 4294967376}]", "ports[0].containerPort"},
		{"ports: [{name: web}]", "ports[0].name"},
		{"ports: [{protocol: UDP}]", "ports[0].protocol"},
		{"env: [{name: A}, {name: B, value: 123}]", "env[1].value"},
		{"env: [{name: PORT}]", "env[0].name"},
		{"env: [{name: A=B}]", "env[0].name"},
		{"env: [{value: a}]", "env[0].name"},
		{"env: [{name: A, value: a, valueFrom: {secretKeyRef: {name: a, key: a}}}]", "env[0].valueFrom"},
		{"env: [{name: A, valueFrom: {}}]", "env[0].valueFrom.secretKeyRef"},
		{"env: [{name: A, valueFrom: {secretKeyRef: {name: a}}}]", "env[0].valueFrom.secretKeyRef.key"},
		{"env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.color}}}]", "env[0].valueFrom.fieldRef.fieldPath"},
		{"env: [{name: A, valueFrom: {resourceFieldRef: {resource: cpu}}}]", "env[0].valueFrom.resourceFieldRef.resource"},
		{"envFrom: [{prefix: A}]", "envFrom[0].secretRef"},
		{"envFrom: [{configMapRef: {}}]", "envFrom[0].configMapRef.name"},
		{"resources: {limits: {memory: 128MB}}", "resources.limits.memory"},
		{"resources: {limits: {memory: '1e-2000000000'}}", "resources.limits.memory"},
		{"resources: {limits: {cpu: -1}}", "resources.limits.cpu"},
		{"resources: {limits: {mem: 1}}", "resources.limits"},
		{"resources: {limits: {cpu: 1}, requests: {cpu: 1001m}}", "resources.requests.cpu"},
		{"securityContext: {runAsUser: -10}", "securityContext.runAsUser"},
		{"securityContext: {runAsGroup: 2147483648}", "securityContext.runAsGroup"},
		{"securityContext: {procMount: Unmasked}", "securityContext.procMount"},
		{"securityContext: {appArmorProfile: {type: Unconfined}}", "securityContext.appArmorProfile"},
		{"securityContext: {seLinuxOptions: {type: spc_t}}", "securityContext.seLinuxOptions"},
		{"securityContext: {seccompProfile: {type: Localhost, localhostProfile: a}}", "securityContext.seccompProfile.type"},
		{"securityContext: {seccompProfile: {type: RuntimeDefault, localhostProfile: a}}", "securityContext.seccompProfile.localhostProfile"},
		{"securityContext: {allowPrivilegeEscalation: true}", "securityContext.allowPrivilegeEscalation"},
		{"terminationMessagePath: tmp/../dev/null", "terminationMessagePath"},
		{"volumeDevices: [{name: a, devicePath: /dev/a}]", "volumeDevices"},
		{"ports: [{containerPort: 80, hostPort: 80}]", "ports[0].hostPort"},
		{"securityContext: {privileged: true}", "securityContext.privileged"},
		{"securityContext: {capabilities: {add: [NET_BIND_SERVICE]}}", "securityContext.capabilities.add"},
		{"readinessProbe: {failureThreshold: 2}", "readinessProbe.failureThreshold"},
		{"readinessProbe: {timeoutSeconds: 2}", "readinessProbe.timeoutSeconds"},
		{"readinessProbe: {periodSeconds: -1}", "readinessProbe.periodSeconds"},
		{"readinessProbe: {httpGet: {}, tcpSocket: {}}", "readinessProbe.tcpSocket"},
		{"readinessProbe: {httpGet: {port: web}}", "readinessProbe.httpGet.port"},
		{"readinessProbe: {httpGet: {httpHeaders: [{name: 'a b'}]}}", "readinessProbe.httpGet.httpHeaders[0].name"},
		{"readinessProbe: {exec: {}}", "readinessProbe.exec.command"},
		{"livenessProbe: {periodSeconds: 1}", "livenessProbe.httpGet"},
		{"startupProbe: {tcpSocket: {}, successThreshold: 2}", "startupProbe.successThreshold"},
		{"volumeMounts: [{name: v, mountPath: /v}]", "volumeMounts[0].name"},
	})
}

func TestRefusedVolumes(t *testing.T) {
	refuseAll(t, func(mount string) string { return withVolume("emptyDir: {}", mount) }, containerPath+".volumeMounts", [][2]string{
		{"", "[0].mountPath"},
		{"mountPath: v", "[0].mountPath"},
		{"mountPath: /", "[0].mountPath"},
		{"mountPath: /dev//log/", "[0].mountPath"},
		{"mountPath: /proc/sys", "[0].mountPath"},
		{"mountPath: //sys", "[0].mountPath"},
		{"mountPath: /dev/pts/0", "[0].mountPath"},
		{"mountPath: /a/../b", "[0].mountPath"},
		{"mountPath: /v}, {name: v, mountPath: /v/", "[1].mountPath"},
		{"mountPath: /v, subPath: a/../..", "[0].subPath"},
		{"mountPath: /v, subPath: /a", "[0].subPath"},
		{"mountPath: /v, mountPropagation: None", "[0].mountPropagation"},
	})
	refuseAll(t, withSource, volumePath+".", [][2]string{
		{"", "emptyDir"},
		{"emptyDir: {}, secret: {secretName: a}", "secret"},
		{"hostPath: {path: /}", "hostPath"},
		{"csi: {driver: a}", "csi"},
		{"emptyDir: {medium: HugePages}", "emptyDir.medium"},
		{"emptyDir: {sizeLimit: -1}", "emptyDir.sizeLimit"},
		{"secret: {}", "secret.secretName"},
		{"secret: {secretName: a, defaultMode: 644}", "secret.defaultMode"},
		{"secret: {secretName: a, items: [{key: a, path: ../a}]}", "secret.items[0].path"},
		{"configMap: {name: a, items: [{key: a, path: /a}]}", "configMap.items[0].path"},
		{"configMap: {name: a, items: [{path: a}]}", "configMap.items[0].key"},
		{"downwardAPI: {items: [{path: a}]}", "downwardAPI.items[0].fieldRef"},
		{"projected: {sources: [{}]}", "projected.sources[0].secret"},
		{"projected: {sources: [{serviceAccountToken: {path: a}}, {secret: {name: a, items: [{key: a, path: ./a}]}}]}", "projected.sources[1].secret.items[0].path"},
		{"persistentVolumeClaim: {claimName: ../other}", "persistentVolumeClaim.claimName"},
		{"persistentVolumeClaim: {}", "persistentVolumeClaim.claimName"},
	})
}

func TestAccepted(t *testing.T) {
	w := newWriter(t)
	for _, text := range []string{
		manifest(kindService, "generateName: shop-", plainTemplate),
		withMeta("labels: {networking.knative.dev/visibility: cluster-local}"),
		withTemplateMeta("creationTimestamp: null, namespace: ns, annotations: {client.knative.dev/user-image: a}"),
		withSpec("containers: [{image: 'localhost:5000/a/b:1@sha256:" + strings.Repeat("a", 64) + "'}]"),
		withPod("timeoutSeconds: 600, containerConcurrency: 1000, automountServiceAccountToken: false, hostNetwork: false, securityContext: {}"),
		withPod("dnsPolicy: None, dnsConfig: {nameservers: ['2001:db8::1'], options: [{name: ndots, value: '1'}]}"),
		withContainer("ports: [{containerPort: 80, protocol: TCP}], livenessProbe: {httpGet: {port: http}}, securityContext: {privileged: false, runAsUser: 0}"),
		withContainer(`env: [{name: a.b-c, valueFrom: {fieldRef: {fieldPath: "metadata.labels['a']"}}}], envFrom: [{prefix: A_, secretRef: {name: a}}]`),
		withSidecar("env: [{name: PORT, value: '81'}], readinessProbe: {tcpSocket: {port: 81}}"),
		withPod("runtimeClassName: gvisor, securityContext: {seccompProfile: {type: RuntimeDefault}}"),
		withContainer("terminationMessagePath: /dev/termination-log, resources: {limits: {ephemeral-storage: 1Gi}, requests: {ephemeral-storage: 1Gi}}"),
		withVolume("emptyDir: {sizeLimit: 1Gi}", "mountPath: /system"),
		withVolume("emptyDir: {medium: Memory}", "mountPath: /dev/shm"),
		withVolume("emptyDir: {medium: Memory, sizeLimit: 100M}", "mountPath: /tmp"),
		withVolume("projected: {sources: [{secret: {name: a}}, {configMap: {name: a, optional: true}}]}", "mountPath: /var/log/t, subPath: token"),
	} {
		if w.create(text); len(w.warnings) > 0 {
			t.Errorf("%s warns: %q", text, w.warnings)
		}
	}
}

func TestSettingsDecideWhatIsAllowed(t *testing.T) {
	for _, tt := range []struct{ key, on, off, text, path string }{
		{"features/multi-container", "enabled", "disabled", withSidecar(""), ".containers[1]"},
		{"features/multi-container-probing", "enabled", "disabled", withSidecar("livenessProbe: {grpc: {port: 81}}"), ".containers[1].livenessProbe"},
		{"features/kubernetes.podspec-init-containers", "enabled", "disabled", withPod("initContainers: [{image: a}]"), ".initContainers"},
		{"features/kubernetes.podspec-volumes-hostpath", "allowed", "disabled", withSource("hostPath: {path: /a}"), ".volumes[0].hostPath"},
		{"features/kubernetes.podspec-persistent-volume-write", "enabled", "disabled", withSource("persistentVolumeClaim: {claimName: a}"), ".volumes[0].persistentVolumeClaim.readOnly"},
		{"features/kubernetes.containerspec-addcapabilities", "enabled", "disabled", withContainer("securityContext: {capabilities: {add: [KILL]}}"), ".containers[0].securityContext.capabilities.add"},
		{"features/unconfined-containers", "enabled", "disabled", withPod("securityContext: {seccompProfile: {type: Unconfined}}"), ".securityContext.seccompProfile"},
		{"features/unconfined-containers", "enabled", "disabled", withContainer("securityContext: {allowPrivilegeEscalation: true}"), ".containers[0].securityContext.allowPrivilegeEscalation"},
		{"defaults/max-revision-timeout-seconds", "900", "899", withPod("timeoutSeconds: 900"), ".timeoutSeconds"},
		{"defaults/allow-container-concurrency-zero", "true", "false", withPod(""), ".containerConcurrency"},
	} {
		newWriter(t, tt.key+"="+tt.on).create(tt.text)
		newWriter(t, tt.key+"="+tt.off).refuse(parse(t, tt.text), nil, podPath+tt.path)
	}
}

func TestRefusalText(t *testing.T) {
	w := newWriter(t)
	got := w.refuse(parse(t, withSpec("serviceAccountName: foo@bar.baz, containers: [{tty: true}]")), nil, containerPath+".image")
	want := "validation failed: invalid value: foo@bar.baz: spec.template.spec.serviceAccountName\n" +
		validation.IsDNS1123Subdomain("foo@bar.baz")[0] + "\n" +
		"must not set the field(s): spec.template.spec.containers[0].tty\n" +
		"missing field(s): spec.template.spec.containers[0].image\n" + missingImage
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	got = w.refuse(parse(t, withContainer("env: ["+strings.Repeat("{}, ", 1000)+"]")), nil, containerPath+".env[0].name")
	if !strings.HasSuffix(got, "\nand 950 more") {
		t.Errorf("a refusal of %d bytes is not cut short", len(got))
	}
}

func TestFieldsThatTheSchemaCallsNotAllowedAreRefused(t *testing.T) {
	crds, err := deploy.CRDs()
	if err != nil {
		t.Fatal(err)
	}
	i := slices.IndexFunc(crds, func(crd *apiextensionsv1.CustomResourceDefinition) bool { return crd.Spec.Names.Kind == kindRevision })
	samples := map[string]string{"string": "a", "integer": "1", "boolean": "true", "object": "{}"}
	w, count := newWriter(t), 0

	// wrap builds the spec that holds a value at path, and nothing else.
	var visit func(s apiextensionsv1.JSONSchemaProps, path string, wrap func(string) string)
	visit = func(s apiextensionsv1.JSONSchemaProps, path string, wrap func(string) string) {
		if s.Description == "Not allowed in a Revision." {
			value := samples[s.Type]
			if s.Items != nil {
				value = "[" + samples[s.Items.Schema.Type] + "]"
			} else if path == "spec.overhead" {
				value = "{cpu: 1}"
			}
			count++
			w.refuse(parse(t, "{apiVersion: serving.knative.dev/v1, kind: Revision, metadata: {name: a}, spec: "+wrap(value)+"}"), nil, path)
			return
		}
		if s.Items != nil {
			visit(*s.Items.Schema, path+"[0]", func(v string) string { return wrap("[" + v + "]") })
		}
		for name, property := range s.Properties {
			visit(property, path+"."+name, func(v string) string { return wrap("{" + name + ": " + v + "}") })
		}
	}
	visit(crds[i].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"], "spec", asIs)
	if count == 0 {
		t.Error("the schema marks no field as not allowed")
	}
}
