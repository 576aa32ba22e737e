package rbac

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/kubernetes"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// maxPermissions bounds the work of one comparison, and of each request that a role's holder makes.
// A rule is the product of its lists, so a short one can stand for billions.
const maxPermissions = 10_000

// NoEscalation returns the admission plugin that lets nobody grant a right that they do not hold,
// short of the verbs escalate and bind. It reads a binding's role with client, as both often come in one file.
func (a *Authorizer) NoEscalation(client kubernetes.Interface) admission.ValidationInterface {
	return escalation{admission.NewHandler(admission.Create, admission.Update), a, client}
}

type escalation struct {
	*admission.Handler
	*Authorizer
	client kubernetes.Interface
}

func (e escalation) Validate(ctx context.Context, write admission.Attributes, _ admission.ObjectInterfaces) error {
	if write.GetResource().Group != rbacv1.GroupName || IsMaster(write.GetUserInfo()) {
		return nil
	}
	var err error
	switch obj := write.GetObject().(type) {
	case *rbacv1.Role:
		err = e.role(write, obj.Rules)
	case *rbacv1.ClusterRole:
		if obj.AggregationRule != nil { // it may come to hold anything
			err = e.role(write, everything)
		} else {
			err = e.role(write, obj.Rules)
		}
	case *rbacv1.RoleBinding:
		err = e.binding(ctx, write, obj.RoleRef)
	case *rbacv1.ClusterRoleBinding:
		err = e.binding(ctx, write, obj.RoleRef)
	}
	if err != nil {
		return admission.NewForbidden(write, err)
	}
	return nil
}

func (e escalation) may(write admission.Attributes, verb, resource, name string) bool {
	return e.holds(write.GetUserInfo(), write.GetNamespace(), rbacv1.PolicyRule{
		Verbs: []string{verb}, APIGroups: []string{rbacv1.GroupName}, Resources: []string{resource}, ResourceNames: []string{name},
	})
}

func (e escalation) role(write admission.Attributes, rules []rbacv1.PolicyRule) error {
	if e.may(write, "escalate", write.GetResource().Resource, write.GetName()) {
		return nil
	}
	return e.covered(write, rules)
}

func (e escalation) binding(ctx context.Context, write admission.Attributes, ref rbacv1.RoleRef) error {
	if e.may(write, "bind", strings.ToLower(ref.Kind)+"s", ref.Name) {
		return nil
	}
	if ref.Kind == "Role" {
		role, err := e.client.RbacV1().Roles(write.GetNamespace()).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("%s; create the role before its binding", err.Error())
		}
		return e.covered(write, role.Rules)
	}
	role, err := e.client.RbacV1().ClusterRoles().Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("%s; create the role before its binding", err.Error())
	}
	return e.covered(write, role.Rules)
}

func (e escalation) covered(write admission.Attributes, rules []rbacv1.PolicyRule) error {
	var permissions float64 // which cannot overflow
	for _, r := range rules {
		permissions += float64(len(r.Verbs)) * (float64(len(r.APIGroups))*float64(len(r.Resources))*float64(max(len(r.ResourceNames), 1)) + float64(len(r.NonResourceURLs)))
	}
	if permissions > maxPermissions {
		return errors.New("the role stands for more than 10,000 combinations of verb, group, resource and name; split it")
	}
	held, _ := e.Rules(write.GetUserInfo(), write.GetNamespace())
	covered, lacking := validation.Covers(held, rules)
	if covered {
		return nil
	}
	first := lacking[0]
	what := strings.Join(slices.Concat(first.Verbs, first.Resources, first.ResourceNames, first.NonResourceURLs), " ")
	return fmt.Errorf("%s may not grant rights that they do not hold, such as %q; ask someone who holds them", write.GetUserInfo().GetName(), what)
}
