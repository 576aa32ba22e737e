package install

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

const image = "registry.example.com/rouse:1.0"

func rendered(t *testing.T, o Options) []*object {
	t.Helper()
	o.Image = new(image)
	objects, err := Render(o)
	must(t, err)
	return objects
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// all returns the objects of T's kind by name, and fails on a field that the type lacks.
func all[T any](t *testing.T, objects []*object) map[string]T {
	t.Helper()
	found := map[string]T{}
	for _, obj := range objects {
		if obj.GetKind() == reflect.TypeFor[T]().Name() {
			var typed T
			must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(obj.Object, &typed, true))
			found[obj.GetName()] = typed
		}
	}
	return found
}

func TestTheBaseListsEveryManifest(t *testing.T) {
	var names []string
	for _, obj := range rendered(t, Options{}) {
		if _, known := resources[obj.GetKind()]; !known {
			t.Errorf("the table of resources lacks %s", obj.GetKind())
		}
		if data, _ := yaml.Marshal(obj); strings.Contains(string(data), "caBundle") {
			t.Errorf("an upgrade would wipe the caBundle of %s", obj.GetName())
		}
		equal(t, "the name label of "+obj.GetName(), obj.GetLabels()[nameLabel], "rouse")
		names = append(names, obj.GetName())
	}
	files, _ := filepath.Glob("../../deploy/crds/*.yaml")
	for _, file := range files {
		group, plural, _ := strings.Cut(strings.TrimSuffix(filepath.Base(file), ".yaml"), "_")
		if !slices.Contains(names, plural+"."+group) {
			t.Errorf("deploy/kustomization.yaml does not list %s", file)
		}
	}
}

func TestPodsAreRestrictedAndCanBeDrained(t *testing.T) {
	for _, o := range []Options{{}, {S3: new("s3://code")}} {
		objects := rendered(t, o)
		deployments := all[appsv1.Deployment](t, objects)
		equal(t, "the number of Deployments", len(deployments), 3)
		set := all[appsv1.StatefulSet](t, objects)[events].Spec
		deployments[events] = appsv1.Deployment{Spec: appsv1.DeploymentSpec{Selector: set.Selector, Template: set.Template}}
		for name, d := range deployments {
			pod := d.Spec.Template.Spec
			if s := pod.SecurityContext; pod.HostNetwork || pod.HostPID || pod.HostIPC || len(pod.InitContainers) > 0 || len(s.Sysctls) > 0 ||
				!*s.RunAsNonRoot || *s.RunAsUser == 0 || s.SeccompProfile.Type != corev1.SeccompProfileTypeRuntimeDefault {
				t.Errorf("%s is not restricted: %+v", name, pod)
			}
			for _, v := range pod.Volumes {
				if v.Secret == nil && v.EmptyDir == nil && v.PersistentVolumeClaim == nil {
					t.Errorf("%s has the volume %+v", name, v)
				}
			}
			for _, c := range pod.Containers {
				equal(t, "the security of "+name, c.SecurityContext, &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				})
				if len(c.Resources.Requests) != 2 || c.ReadinessProbe == nil || c.LivenessProbe == nil ||
					slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 }) {
					t.Errorf("%s lacks requests or probes, or has a host port", name)
				}
			}
			equal(t, "API access of "+name, ptr.Deref(pod.AutomountServiceAccountToken, true), name == controller)
			budget := all[policyv1.PodDisruptionBudget](t, objects)[name].Spec
			equal(t, "the budget's selector", budget.Selector, d.Spec.Selector)
			equal(t, "the budget", budget.MaxUnavailable.IntValue(), 1)
			if selector, _ := labels.Parse(podsOf(name).LabelSelector); !selector.Matches(labels.Set(d.Spec.Template.Labels)) {
				t.Errorf("podsOf misses the Pods of %s", name)
			}
		}
	}
}

func TestRolesGiveNoMoreThanTheyMust(t *testing.T) {
	roles := all[rbacv1.ClusterRole](t, rendered(t, Options{}))
	for name, role := range roles {
		for _, rule := range role.Rules {
			writes := slices.ContainsFunc(rule.Verbs, func(v string) bool { return v != "get" && v != "list" && v != "watch" })
			for _, resource := range rule.Resources {
				switch {
				case resource == "*",
					writes && (name == "rouse-view" || resource == "secrets" || resource == "configmaps"),
					name != controller && (strings.HasSuffix(resource, "/status") || resource == "clusterdomainclaims"):
					t.Errorf("%s may %v %s", name, rule.Verbs, resource)
				}
			}
		}
	}
}

func TestEveryKindIsCheckedAndHasItsRoles(t *testing.T) {
	objects := rendered(t, Options{})
	roles := all[rbacv1.ClusterRole](t, objects)
	hooks := [][]admissionv1.RuleWithOperations{
		all[admissionv1.MutatingWebhookConfiguration](t, objects)["rouse"].Webhooks[0].Rules,
		all[admissionv1.ValidatingWebhookConfiguration](t, objects)["rouse"].Webhooks[0].Rules,
	}
	for name, crd := range all[apiextensionsv1.CustomResourceDefinition](t, objects) {
		if crd.Spec.Scope != apiextensionsv1.NamespaceScoped {
			continue
		}
		group, plural := crd.Spec.Group, crd.Spec.Names.Plural
		for _, rules := range hooks {
			if !slices.ContainsFunc(rules, func(r admissionv1.RuleWithOperations) bool {
				return r.APIGroups[0] == group && slices.Contains(r.Resources, plural)
			}) {
				t.Errorf("a webhook misses %s", name)
			}
		}
		for _, need := range [][3]string{{"rouse-view", "list", plural}, {"rouse-edit", "create", plural}, {controller, "watch", plural}, {controller, "update", plural + "/status"}} {
			if !slices.ContainsFunc(roles[need[0]].Rules, func(r rbacv1.PolicyRule) bool {
				return r.APIGroups[0] == group && slices.Contains(r.Verbs, need[1]) && slices.Contains(r.Resources, need[2])
			}) {
				t.Errorf("%s may not %s %s", need[0], need[1], need[2])
			}
		}
	}
}

func TestFlagsShapeTheObjects(t *testing.T) {
	objects := rendered(t, Options{
		Replicas: new(int32(3)), PullSecret: new("login"), S3: new("s3://code/rouse"), Domain: new("Apps.Example.com"),
		IngressClass: new("traefik"), RuntimeMirror: new("mirror.example.com/hub"),
	})
	deployments := all[appsv1.Deployment](t, objects)
	for name, replicas := range map[string]int32{controller: 3, gateway: 3, store: 2} {
		spec := deployments[name].Spec
		equal(t, "replicas", *spec.Replicas, replicas)
		equal(t, "the strategy", spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
		equal(t, "the image", spec.Template.Spec.Containers[0].Image, image)
		equal(t, "pull secrets", spec.Template.Spec.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "login"}})
	}
	pod := deployments[store].Spec.Template.Spec
	equal(t, "the store's variables", pod.Containers[0].Env, []corev1.EnvVar{{Name: "ROUSE_S3", Value: "s3://code/rouse"}})
	equal(t, "the store's volume", pod.Volumes[0].VolumeSource, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	equal(t, "the number of claims", len(all[corev1.PersistentVolumeClaim](t, objects)), 0)
	equal(t, "the Service's type", all[corev1.Service](t, objects)[gateway].Spec.Type, corev1.ServiceTypeClusterIP)
	settings := all[corev1.ConfigMap](t, objects)
	equal(t, configDomain, settings[configDomain].Data, map[string]string{"apps.example.com": ""})
	equal(t, configCluster, settings[configCluster].Data, map[string]string{"ingress-class": "traefik", "runtime-mirror": "mirror.example.com/hub"})

	objects = rendered(t, Options{ParentGateway: new("edge/public"), ServiceType: new("NodePort")})
	equal(t, "a type that is given", all[corev1.Service](t, objects)[gateway].Spec.Type, corev1.ServiceTypeNodePort)
}
