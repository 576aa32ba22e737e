package install

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// fieldManager is the installer's alone, since an apply removes the fields that its manager wrote before and now leaves out.
const fieldManager = "rouse-install"

// Apply makes the changes, and does not wait for them to take effect.
func (p *Plan) Apply(ctx context.Context) error {
	if err := p.inheritSettings(ctx); err != nil {
		return err
	}
	for _, obj := range p.Objects {
		if p.foreign[obj] {
			p.cluster.say("Taking over the CRD %s; its objects stay as they are", obj.GetName())
		}
		if err := p.apply(ctx, obj, nil); err != nil {
			return fmt.Errorf("%w\nThe install is partly done; run the same command again to finish it", err)
		}
	}
	// A ConfigMap that loses its last governed key is not among the objects.
	for _, name := range []string{configCluster, configDomain} {
		if len(p.chosen.settings(name)) == 0 {
			if err := ignoreNotFound(p.patchSettings(ctx, name, nil)); err != nil {
				return fmt.Errorf("%s: %w", title("ConfigMap", name), err)
			}
		}
	}
	return p.dropOwnStorage(ctx)
}

func (p *Plan) apply(ctx context.Context, obj *object, dryRun []string) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", title(obj.GetKind(), obj.GetName()), err)
		}
	}()
	api := p.cluster.in(obj.GetKind(), obj.GetNamespace())
	switch retraction := p.retraction(obj); {
	case obj.GetKind() == "ConfigMap":
		if err = p.patchSettings(ctx, obj.GetName(), dryRun); apierrors.IsNotFound(err) {
			_, err = api.Create(ctx, obj, metav1.CreateOptions{DryRun: dryRun, FieldManager: fieldManager})
		}
		return err
	case p.foreign[obj]:
		if err := p.cluster.takeOver(ctx, obj, dryRun); err != nil || dryRun != nil {
			return err
		}
	case retraction != nil:
		if err := ignoreNotFound(sendPatch(ctx, api, obj.GetName(), types.StrategicMergePatchType, retraction, dryRun)); err != nil || dryRun != nil {
			return err
		}
	}
	_, err = api.Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{DryRun: dryRun, FieldManager: fieldManager, Force: true})
	return err
}

func (c choices) settings(configMap string) map[string]string {
	return map[string]map[string]string{configCluster: c.cluster, configDomain: c.domains}[configMap]
}

// patchSettings writes the keys that change. It is no apply, as that cannot remove a key that someone else wrote.
func (p *Plan) patchSettings(ctx context.Context, name string, dryRun []string) error {
	earlier, data := p.earlier.settings(name), map[string]any{}
	for key := range earlier {
		data[key] = nil
	}
	for key, value := range p.chosen.settings(name) {
		if held, ok := earlier[key]; ok && held == value {
			delete(data, key)
		} else {
			data[key] = value
		}
	}
	if len(data) == 0 {
		return nil
	}
	return sendPatch(ctx, p.cluster.in("ConfigMap", Namespace), name, types.MergePatchType, map[string]any{"data": data}, dryRun)
}

func sendPatch(ctx context.Context, to dynamic.ResourceInterface, name string, kind types.PatchType, patch map[string]any, dryRun []string) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = to.Patch(ctx, name, kind, data, metav1.PatchOptions{DryRun: dryRun, FieldManager: fieldManager})
	return err
}
