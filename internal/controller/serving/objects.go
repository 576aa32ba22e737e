package serving

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
)

// childMeta is the metadata of an object that a controller makes for its parent.
func childMeta(parent client.Object, parentKind, name string) metav1.ObjectMeta {
	owner := metav1.NewControllerRef(parent, servingv1.GroupVersion.WithKind(parentKind))
	return metav1.ObjectMeta{Namespace: parent.GetNamespace(), Name: name, OwnerReferences: []metav1.OwnerReference{*owner}}
}

// notOurs returns nil if parent controls child, and otherwise why it cannot use the name. What an
// earlier parent of the same name has left is about to be collected, and is waited for.
func notOurs(parent client.Object, parentKind string, child client.Object, childKind, reason string) *verdict {
	owner := metav1.GetControllerOfNoCopy(child)
	switch {
	case owner != nil && owner.UID == parent.GetUID():
		return nil
	case child.GetDeletionTimestamp() != nil, owner != nil && owner.Kind == parentKind && owner.Name == parent.GetName():
		return new(unknown("", "Waiting for the earlier %s %q to be removed.", childKind, child.GetName()))
	}
	return new(failed(reason, "There is a %s %q that this %s does not own: delete it, or choose another name.", childKind, child.GetName(), parentKind))
}

// store creates child, or updates it if it differs from what is stored.
func (c *Controllers) store(ctx context.Context, parent, stored, child client.Object, kind string) error {
	if child.GetResourceVersion() != "" {
		if same(stored, child) {
			return nil
		}
		return c.client.Update(ctx, child)
	}
	err := c.client.Create(ctx, child)
	switch {
	case err == nil:
		c.Events.Eventf(parent, corev1.EventTypeNormal, "Created", "Created %s %q", kind, child.GetName())
	case loop.Refused(err):
		c.Events.Eventf(parent, corev1.EventTypeWarning, "CreationFailed", "Cannot create %s %q: %v", kind, child.GetName(), err)
	}
	return err
}

// merged returns a new map with the entries of base and, over those, of extra, less the given keys.
func merged(base, extra map[string]string, without ...string) map[string]string {
	all := make(map[string]string, len(base)+len(extra))
	maps.Copy(all, base)
	maps.Copy(all, extra)
	for _, key := range without {
		delete(all, key)
	}
	return all
}

func same(a, b any) bool { return equality.Semantic.DeepEqual(a, b) }
