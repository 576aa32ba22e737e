package serving

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	servingv1 "rouse.dev/rouse/api/serving/v1"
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

// merged returns a new map with the entries of all, the later ones winning, less the given keys.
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

// A verdict is a condition without its type.
type verdict struct {
	status          corev1.ConditionStatus
	reason, message string
}

var fine = verdict{status: corev1.ConditionTrue}

func unknown(reason, format string, args ...any) verdict {
	return verdict{corev1.ConditionUnknown, reason, fmt.Sprintf(format, args...)}
}

func failed(reason, format string, args ...any) verdict {
	return verdict{corev1.ConditionFalse, reason, fmt.Sprintf(format, args...)}
}

func readiness(status *servingv1.Status) verdict {
	c := status.Condition(servingv1.ConditionReady)
	return verdict{c.Status, c.Reason, c.Message}
}

func isTrue(status *servingv1.Status, t servingv1.ConditionType) bool {
	return status.Condition(t).Status == corev1.ConditionTrue
}

// worse keeps the first of the gravest verdicts.
func (v verdict) worse(other verdict) verdict {
	if v.status == corev1.ConditionTrue || v.status == corev1.ConditionUnknown && other.status == corev1.ConditionFalse {
		return other
	}
	return v
}

func (v verdict) as(t servingv1.ConditionType) servingv1.Condition {
	return servingv1.Condition{Type: t, Status: v.status, Reason: v.reason, Message: v.message}
}
