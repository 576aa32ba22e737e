// Package rbac decides who may do what in the embedded API, by Kubernetes's roles and bindings.
package rbac

import (
	"cmp"
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	informers "k8s.io/client-go/informers/rbac/v1"
	listers "k8s.io/client-go/listers/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// everything is what the group system:masters may do, whatever has become of the roles. The server's
// own requests are in it, and so need no role to read the roles.
var everything = []rbacv1.PolicyRule{
	{Verbs: []string{rbacv1.VerbAll}, APIGroups: []string{rbacv1.APIGroupAll}, Resources: []string{rbacv1.ResourceAll}},
	{Verbs: []string{rbacv1.VerbAll}, NonResourceURLs: []string{rbacv1.NonResourceAll}},
}

// An Authorizer answers from informers, so a change takes a moment to count.
type Authorizer struct {
	roles           listers.RoleLister
	bindings        listers.RoleBindingLister
	clusterRoles    listers.ClusterRoleLister
	clusterBindings listers.ClusterRoleBindingLister
}

// New returns an authorizer that lets in only system:masters until the informers have run.
func New(from informers.Interface) *Authorizer {
	return &Authorizer{from.Roles().Lister(), from.RoleBindings().Lister(), from.ClusterRoles().Lister(), from.ClusterRoleBindings().Lister()}
}

// Authorize never fails. Rules only grant, so what none allows is left with no opinion.
func (a *Authorizer) Authorize(_ context.Context, act authorizer.Attributes) (authorizer.Decision, string, error) {
	wanted := rbacv1.PolicyRule{Verbs: []string{act.GetVerb()}}
	if !act.IsResourceRequest() {
		wanted.NonResourceURLs = []string{act.GetPath()}
	} else {
		wanted.APIGroups, wanted.Resources = []string{act.GetAPIGroup()}, []string{act.GetResource()}
		if sub := act.GetSubresource(); sub != "" {
			wanted.Resources[0] += "/" + sub
		}
		if name := act.GetName(); name != "" {
			wanted.ResourceNames = []string{name}
		}
	}
	if who := act.GetUser(); who != nil && (IsMaster(who) || a.holds(who, act.GetNamespace(), wanted)) {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionNoOpinion, "", nil
}

// IsMaster reports whether a user is in system:masters, and so needs no role.
func IsMaster(who user.Info) bool {
	return slices.Contains(who.GetGroups(), user.SystemPrivilegedGroup)
}

// holds takes a rule for one verb on one thing.
func (a *Authorizer) holds(who user.Info, namespace string, wanted rbacv1.PolicyRule) bool {
	return slices.ContainsFunc(a.granted(who, namespace), func(rules []rbacv1.PolicyRule) bool {
		covered, _ := validation.Covers(rules, []rbacv1.PolicyRule{wanted})
		return covered
	})
}

// Rules returns what a user may do in a namespace, or with none, everywhere. Past maxPermissions rules
// it is not complete.
func (a *Authorizer) Rules(who user.Info, namespace string) (all []rbacv1.PolicyRule, complete bool) {
	for _, rules := range a.granted(who, namespace) {
		if len(all)+len(rules) > maxPermissions {
			return all, false
		}
		all = append(all, rules...)
	}
	return all, true
}

// granted returns the rules of each role that a user has, once however often it is bound.
func (a *Authorizer) granted(who user.Info, namespace string) (roles [][]rbacv1.PolicyRule) {
	if IsMaster(who) {
		return [][]rbacv1.PolicyRule{everything}
	}
	seen := map[rbacv1.RoleRef]bool{}
	grant := func(role rbacv1.RoleRef, subjects []rbacv1.Subject, in string) {
		if !seen[role] && slices.ContainsFunc(subjects, func(s rbacv1.Subject) bool { return names(s, in, who) }) {
			roles, seen[role] = append(roles, a.rulesOf(role, in)), true
		}
	}
	everywhere, _ := a.clusterBindings.List(labels.Everything())
	for _, b := range everywhere {
		grant(b.RoleRef, b.Subjects, "")
	}
	if namespace != "" {
		here, _ := a.bindings.RoleBindings(namespace).List(labels.Everything())
		for _, b := range here {
			grant(b.RoleRef, b.Subjects, namespace)
		}
	}
	return roles
}

// rulesOf returns none for a role that is absent, so a binding to one grants nothing.
func (a *Authorizer) rulesOf(ref rbacv1.RoleRef, namespace string) []rbacv1.PolicyRule {
	if ref.Kind == "Role" {
		if role, err := a.roles.Roles(namespace).Get(ref.Name); err == nil {
			return role.Rules
		}
	} else if role, err := a.clusterRoles.Get(ref.Name); err == nil {
		return role.Rules
	}
	return nil
}

// names reports whether the subject of a binding in a namespace means a user.
func names(s rbacv1.Subject, namespace string, who user.Info) bool {
	switch s.Kind {
	case rbacv1.UserKind:
		return s.Name == who.GetName()
	case rbacv1.GroupKind:
		return slices.Contains(who.GetGroups(), s.Name)
	}
	return s.Kind == rbacv1.ServiceAccountKind && serviceaccount.MatchesUsername(cmp.Or(s.Namespace, namespace), s.Name, who.GetName())
}
