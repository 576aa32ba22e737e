package install

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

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
