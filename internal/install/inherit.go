package install

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rouse.dev/rouse/internal/settings"
)

// knativesDefaults are those that Rouse's own would loosen for the tenants of a cluster: who may take a
// host, what is ordered from an authority, and where a Pod may run and store.
var knativesDefaults = map[string]map[string]string{
	"config-network": {"autocreate-cluster-domain-claims": "false", "external-domain-tls": "Disabled"},
	"config-features": {
		string(settings.Affinity): "disabled", string(settings.NodeSelector): "disabled", string(settings.Tolerations): "disabled",
		string(settings.PriorityClassName): "disabled", string(settings.SchedulerName): "disabled", string(settings.RuntimeClassName): "disabled",
		string(settings.PersistentVolumeClaim): "disabled", string(settings.PersistentVolumeWrite): "disabled",
		string(settings.ImageVolumes): "disabled", string(settings.EphemeralVolumes): "disabled",
	},
}

// inheritedAnnotation marks a ConfigMap whose unset keys have been given Knative's defaults once.
const inheritedAnnotation = "rouse.dev/inherited"

// readSettings refuses stored settings that the controller would have to pass over, since hosts could
// change with them. It notes which of Knative's defaults are to be written out.
func (p *Plan) readSettings(ctx context.Context) error {
	stored, err := list[corev1.ConfigMap](ctx, p.cluster.in("ConfigMap", Namespace), metav1.ListOptions{})
	if err != nil {
		return err
	}
	data := map[string]map[string]string{}
	p.inherited = map[string]map[string]string{}
	for _, configMap := range stored {
		current := settings.Respell(configMap.Name, configMap.Data)
		data[configMap.Name] = current
		knatives := configMap.Data["_example"] != "" || configMap.Labels[nameLabel] == "knative-serving"
		if unset := maps.Clone(knativesDefaults[configMap.Name]); unset != nil && knatives && configMap.Annotations[inheritedAnnotation] == "" {
			maps.DeleteFunc(unset, func(key, _ string) bool { return current[key] != "" })
			p.inherited[configMap.Name] = unset
		}
	}
	_, warnings, err := settings.ForCluster("cluster.local").Parse(data)
	if err != nil {
		return fmt.Errorf("nothing was changed, as Rouse cannot use these settings in %s; correct them with `kubectl -n %[1]s edit configmap NAME`:\n%w", Namespace, err)
	}
	if !p.Upgrades() {
		p.idleSettings = warnings
	}
	return nil
}

func (p *Plan) inheritSettings(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(p.inherited)) {
		patch := map[string]any{"metadata": map[string]any{"annotations": map[string]string{inheritedAnnotation: "true"}}, "data": p.inherited[name]}
		if err := sendPatch(ctx, p.cluster.in("ConfigMap", Namespace), name, types.MergePatchType, patch, nil); err != nil {
			return fmt.Errorf("%s: %w", title("ConfigMap", name), err)
		}
		if keys := slices.Sorted(maps.Keys(p.inherited[name])); len(keys) > 0 {
			p.cluster.say("Keeping Knative's defaults in %s: %s", name, strings.Join(keys, ", "))
		}
	}
	return nil
}
