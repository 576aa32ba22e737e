package install

import "slices"

// retraction returns obj as a strategic merge patch that also removes the fields of choices that are taken back, or
// nil if it has none. An apply would keep those that were written with kubectl.
func (p *Plan) retraction(obj *object) map[string]any {
	if !isKind("Deployment", "StatefulSet")(obj) {
		return nil
	}
	patch, needed := obj.DeepCopy().Object, false
	pod, container := child(patch, "spec", "template", "spec"), containerOf(patch)
	without := func(list any, name string) []any {
		entries, _ := list.([]any)
		return append(entries, map[string]any{"name": name, "$patch": "delete"})
	}
	for _, name := range p.earlier.pullSecrets {
		if !slices.Contains(p.chosen.pullSecrets, name) {
			pod["imagePullSecrets"], needed = without(pod["imagePullSecrets"], name), true
		}
	}
	if obj.GetName() == store && (p.earlier.s3 == "") != (p.chosen.s3 == "") {
		needed = true
		data := pod["volumes"].([]any)[0].(map[string]any)
		if p.chosen.s3 != "" {
			data["persistentVolumeClaim"] = nil
		} else {
			container["env"], container["envFrom"] = without(container["env"], bucketVariable), nil
			data["emptyDir"], child(patch, "spec", "strategy")["rollingUpdate"] = nil, nil
		}
	}
	if obj.GetName() == controller && p.earlier.nats != "" && p.chosen.nats == "" {
		container["env"], needed = without(container["env"], natsVariable), true
	}
	if !needed {
		return nil
	}
	return patch
}
