package kustomize_test

import "testing"

func patched(base, patch string) tree {
	return tree{"": "resources: [a.yaml]\npatches: [{path: p.yaml}]", "a.yaml": service("a", base), "p.yaml": service("a", patch)}
}

func TestListsMerge(t *testing.T) {
	const two = "containers: [{name: web, image: w}, {name: side, image: s}]"
	for name, c := range map[string]struct{ base, patch, want string }{
		"only the patch has a name": {"containers: [{image: i}]", "containers: [{name: p, args: [x]}]", "containers: [{name: p, image: i, args: [x]}]"},
		"only the base has a name":  {"containers: [{name: b, image: i}]", "containers: [{args: [x]}]", "containers: [{name: b, image: i, args: [x]}]"},
		"neither has a name":        {"containers: [{image: i}]", "containers: [{args: [x]}]", "containers: [{image: i, args: [x]}]"},
		"the names differ":          {"containers: [{name: b, image: i}]", "containers: [{name: p, args: [x]}]", "containers: [{name: p, image: i, args: [x]}]"},
		"no container in the patch": {"containers: [{image: i}, {image: j}]", "timeoutSeconds: 5", "timeoutSeconds: 5, containers: [{image: i}, {image: j}]"},
		"one of several":            {two, "containers: [{name: side, image: t}]", "containers: [{name: web, image: w}, {name: side, image: t}]"},
		"a third":                   {two, "containers: [{name: log, image: l}]", "containers: [{name: web, image: w}, {name: side, image: s}, {name: log, image: l}]"},
		"a sidecar": {"containers: [{image: w}]", "containers: [{name: side, image: s}, {name: web, args: [x]}]",
			"containers: [{name: web, image: w, args: [x]}, {name: side, image: s}]"},
		"a deleted container": {two, "containers: [{name: side, $patch: delete}]", "containers: [{name: web, image: w}]"},
		"deleting a stranger": {"containers: [{image: w}]", "containers: [{name: side, $patch: delete}]", "containers: [{image: w}]"},
		"a replaced list":     {two, "containers: [{$patch: replace}, {image: i}]", "containers: [{image: i}]"},
		"a second init container": {"initContainers: [{name: a, image: i}]", "initContainers: [{name: b, image: j}]",
			"initContainers: [{name: a, image: i}, {name: b, image: j}]"},
		"the only init container": {"initContainers: [{image: i}]", "initContainers: [{args: [x]}]", "initContainers: [{image: i, args: [x]}]"},
		"env keeps its order": {
			"containers: [{env: [{name: A, value: '1'}, {name: B, value: b}, {name: C, value: c}]}]",
			"containers: [{env: [{name: D, value: 'true'}, {name: B, value: $(A)}, {name: C, $patch: delete}]}]",
			"containers: [{env: [{name: A, value: '1'}, {name: B, value: $(A)}, {name: D, value: 'true'}]}]"},
		"volumes and mounts": {
			"volumes: [{name: a, emptyDir: {}}], containers: [{volumeMounts: [{name: a, mountPath: /a}]}]",
			"volumes: [{name: b, emptyDir: {}}], containers: [{volumeMounts: [{mountPath: /a, readOnly: true}, {name: b, mountPath: /b}]}]",
			"volumes: [{name: a, emptyDir: {}}, {name: b, emptyDir: {}}], containers: [{volumeMounts: [{name: a, mountPath: /a, readOnly: true}, {name: b, mountPath: /b}]}]"},
		"the port is replaced": {"containers: [{ports: [{containerPort: 1}]}]", "containers: [{ports: [{containerPort: 2}]}]", "containers: [{ports: [{containerPort: 2}]}]"},
		"null removes":         {"containers: [{image: i, env: [{name: A}], args: [x]}]", "containers: [{env: null, args: null}]", "containers: [{image: i}]"},
	} {
		t.Run(name, func(t *testing.T) {
			patched(c.base, c.patch).build(t).has(t, "Service/a", "spec.template.spec", "{"+c.want+"}")
		})
	}
}

func TestAnUnclearPatchIsRefused(t *testing.T) {
	const unclear = "does not fit Service a: containers: it is not clear which container is which"
	patched("containers: [{name: a, image: i}, {name: b, image: j}]", "containers: [{args: [x]}]").refused(t, unclear)
	patched("containers: [{name: a, image: i}, {name: b, image: j}]", "containers: [{name: c, args: [x]}]").refused(t, unclear)
	patched("containers: [{image: i}]", "containers: [{name: a, image: i}, {name: b, image: j}]").refused(t, unclear)
	patched("containers: [{image: i}]", "containers: [{volumeMounts: [{name: a}]}]").refused(t, "volumeMounts has no mountPath")
	patched("containers: [{image: i}]", "containers: [").refused(t, "did not find expected node content")
	patched("containers: [{image: i}]", "containers: {image: j}").refused(t, "the patch p.yaml")
}

func TestEveryWayToGiveAPatch(t *testing.T) {
	patch := service("a", "containers: [{name: p, args: [x]}]")
	for name, directive := range map[string]string{
		"path":          "patches: [{path: p.yaml}]",
		"inline":        "patches: [{patch: '" + patch + "'}]",
		"target":        "patches: [{path: p.yaml, target: {kind: Service}}]",
		"older path":    "patchesStrategicMerge: [p.yaml]",
		"older inline":  "patchesStrategicMerge: ['" + patch + "']",
		"a transformer": "transformers: ['{apiVersion: builtin, kind: PatchTransformer, metadata: {name: t}, path: p.yaml}']",
	} {
		t.Run(name, func(t *testing.T) {
			tree{"": "resources: [a.yaml]\n" + directive, "a.yaml": service("a", "containers: [{image: i}]"), "p.yaml": patch}.
				build(t).has(t, "Service/a", "spec.template.spec.containers", "[{name: p, image: i, args: [x]}]")
		})
	}
}

func TestPatchesSeeTheirTargetAsItIsThen(t *testing.T) {
	setEnv := func(container, name string) string {
		return "{target: {kind: Service}, patch: '" + service("any", "containers: [{"+container+"env: [{name: "+name+"}]}]") + "'}"
	}
	result := tree{
		"base/":       "resources: [a.yaml]\nnamePrefix: b-",
		"base/a.yaml": documents(service("one", "containers: [{image: i}]"), service("two", "containers: [{name: own, image: j}]")),
		"inner/":      component + "patches: [" + setEnv("", "INNER") + "]",
		"outer/":      component + "components: [../inner]\npatches: [" + setEnv("name: web, ", "OUTER") + "]",
		"middle/": "resources: [../base]\ncomponents: [../outer]\n" +
			"patches: [{target: {name: two}, patch: '- {op: add, path: /spec/template/spec/containers/0, value: {name: side, image: s}}'}]",
		"": "resources: [middle]\nimages: [{name: i, newTag: v2}]\npatches: [" + setEnv("name: web, ", "TOP") + "]",
	}.build(t)
	const env = "env: [{name: INNER}, {name: OUTER}, {name: TOP}]"
	result.has(t, "Service/b-one", "spec.template.spec.containers", "[{name: web, image: 'i:v2', "+env+"}]")
	result.has(t, "Service/b-two", "spec.template.spec.containers", "[{name: side, image: s}, {name: web, image: j, "+env+"}]")
}

func TestPatchesReachEveryKindAndTheWholeObject(t *testing.T) {
	const base, change, want = "{containers: [{image: i}]}", "{containers: [{args: [x]}]}", "[{image: 'i:v2', args: [x]}]"
	result := tree{
		"": "resources: [a.yaml]\nimages: [{name: i, newTag: v2}]\n" +
			"patches: [{path: p.yaml}, {path: name.yaml, target: {name: old}, options: {allowNameChange: true}}]",
		"a.yaml": documents(flow("Configuration", "c", "{template: {spec: "+base+"}}"), flow("Revision", "r", base),
			service("gone", "containers: [{image: i}]"), service("old", "containers: [{image: i}]")),
		"p.yaml": documents(flow("Configuration", "c, labels: {a: b}", "{template: {spec: "+change+"}}"), flow("Revision", "r", change),
			flow("Service", "gone", "{}, $patch: delete")),
		"name.yaml": service("new", "containers: [{args: [x]}]"),
	}.build(t)
	result.has(t, "Configuration/c", "spec.template.spec.containers", want)
	result.has(t, "Configuration/c", "metadata", "{name: c, labels: {a: b}}")
	result.has(t, "Revision/r", "spec.containers", want)
	result.has(t, "Service/new", "spec.template.spec.containers", want)
	if len(result) != 3 {
		t.Errorf("the objects are %v", result)
	}
}

func TestAUsersOwnSchemaLosesNoContainer(t *testing.T) {
	files := patched("containers: [{image: i}]", "containers: [{args: [x]}]")
	files[""] += "\nopenapi: {path: schema.yaml}"
	files["schema.yaml"] = `definitions:
  service:
    x-kubernetes-group-version-kind: [{group: serving.knative.dev, version: v1, kind: Service}]
    properties: {spec: {properties: {template: {properties: {spec: {properties: {containers:
      {type: array, items: {type: object}, x-kubernetes-patch-strategy: merge, x-kubernetes-patch-merge-key: name}}}}}}}}`
	files.build(t).has(t, "Service/a", "spec.template.spec.containers", "[{image: i, args: [x]}]")
}
