package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// fieldManager is the installer's alone, since an apply removes the fields that its manager wrote before and now leaves out.
const fieldManager = "rouse-install"

// Plan is an install or an upgrade that has not begun.
type Plan struct {
	// Objects are what the cluster is to have. A ConfigMap among them shows only the keys that flags govern.
	Objects []*unstructured.Unstructured

	cluster         *Cluster
	options         Options
	earlier, chosen choices
	foreign         map[*object]bool // the CRDs that another platform installed
	hasNamespace    bool
	inherited       map[string]map[string]string // Knative's defaults, by ConfigMap
	idleSettings    []string
}

// Plan works out what the flags mean for this cluster, and has the server check it. It changes nothing.
func (c *Cluster) Plan(ctx context.Context, o Options) (p *Plan, err error) {
	p = &Plan{cluster: c, options: o, foreign: map[*object]bool{}}
	if p.earlier, err = c.earlierChoices(ctx); err != nil {
		return nil, err
	}
	if p.chosen, err = p.earlier.with(o); err != nil {
		return nil, err
	}
	if err := c.refuseRivals(ctx); err != nil {
		return nil, err
	}
	if err := p.readSettings(ctx); err != nil {
		return nil, err
	}
	if p.Objects, err = p.chosen.render(); err != nil {
		return nil, err
	}
	for _, obj := range p.Objects {
		if !isKind("Namespace", "CustomResourceDefinition")(obj) {
			continue
		}
		live, err := c.in(obj.GetKind(), "").Get(ctx, obj.GetName(), metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return nil, err
		case live.GetDeletionTimestamp() != nil:
			return nil, fmt.Errorf("nothing was changed: %s is being deleted; run this command again once it is gone", title(obj.GetKind(), obj.GetName()))
		case obj.GetKind() == "Namespace":
			p.hasNamespace = true
		default:
			p.foreign[obj] = live.GetLabels()[nameLabel] != "rouse"
			if err := fitCRD(obj, live); err != nil {
				return nil, err
			}
		}
	}
	return p, p.rehearse(ctx)
}

// Upgrades says whether the platform is installed already.
func (p *Plan) Upgrades() bool { return p.earlier.image != "" }

func (p *Plan) rehearse(ctx context.Context) error {
	var errs []error
	for _, obj := range p.Objects {
		// A dry run cannot put anything into a namespace that does not exist.
		if obj.GetNamespace() == "" || p.hasNamespace {
			if err := p.apply(ctx, obj, []string{metav1.DryRunAll}); apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
				errs = append(errs, err)
			} else if err != nil {
				return err
			}
		}
	}
	if len(errs) > 0 {
		return fmt.Errorf("nothing was changed, as the cluster refuses these objects:\n%w", errors.Join(errs...))
	}
	return nil
}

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
		patch, err := json.Marshal(retraction)
		if err == nil {
			_, err = api.Patch(ctx, obj.GetName(), types.StrategicMergePatchType, patch, metav1.PatchOptions{DryRun: dryRun, FieldManager: fieldManager})
		}
		if err := ignoreNotFound(err); err != nil || dryRun != nil {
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
	patch, err := json.Marshal(map[string]any{"data": data})
	if err != nil {
		return err
	}
	_, err = p.cluster.in("ConfigMap", Namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{DryRun: dryRun, FieldManager: fieldManager})
	return err
}
