package corekinds

import (
	"cmp"
	"path"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var roles = kind[*rbacv1.Role]{
	group: rbacv1.GroupName, plural: "roles", empty: &rbacv1.Role{}, emptyList: &rbacv1.RoleList{},
	validName: nameIsPathSegment,
	columns:   []column[*rbacv1.Role]{nameColumn[*rbacv1.Role](), ageColumn[*rbacv1.Role]()},
	validate:  func(r *rbacv1.Role) field.ErrorList { return validateRules(r.Rules, true) },
}

var clusterRoles = kind[*rbacv1.ClusterRole]{
	group: rbacv1.GroupName, plural: "clusterroles", empty: &rbacv1.ClusterRole{}, emptyList: &rbacv1.ClusterRoleList{},
	clusterScoped: true,
	validName:     nameIsPathSegment,
	columns:       []column[*rbacv1.ClusterRole]{nameColumn[*rbacv1.ClusterRole](), ageColumn[*rbacv1.ClusterRole]()},
	validate: func(r *rbacv1.ClusterRole) field.ErrorList {
		errs, at := validateRules(r.Rules, false), field.NewPath("aggregationRule", "clusterRoleSelectors")
		if r.AggregationRule == nil {
			return errs
		}
		if len(r.AggregationRule.ClusterRoleSelectors) == 0 {
			errs = append(errs, field.Required(at, "give at least one selector, or no aggregationRule"))
		}
		for i, selector := range r.AggregationRule.ClusterRoleSelectors {
			errs = append(errs, metavalidation.ValidateLabelSelector(&selector, metavalidation.LabelSelectorValidationOptions{}, at.Index(i))...)
		}
		return errs
	},
}

var roleBindings = bindings("rolebindings", &rbacv1.RoleBindingList{}, &rbacv1.RoleBinding{}, false,
	func(b *rbacv1.RoleBinding) (*rbacv1.RoleRef, []rbacv1.Subject) { return &b.RoleRef, b.Subjects })

var clusterRoleBindings = bindings("clusterrolebindings", &rbacv1.ClusterRoleBindingList{}, &rbacv1.ClusterRoleBinding{}, true,
	func(b *rbacv1.ClusterRoleBinding) (*rbacv1.RoleRef, []rbacv1.Subject) { return &b.RoleRef, b.Subjects })

func bindings[T object](plural string, emptyList runtime.Object, empty T, clusterScoped bool, parts func(T) (*rbacv1.RoleRef, []rbacv1.Subject)) kind[T] {
	roleOf := func(b T) rbacv1.RoleRef {
		role, _ := parts(b)
		return *role
	}
	return kind[T]{
		group: rbacv1.GroupName, plural: plural, empty: empty, emptyList: emptyList, clusterScoped: clusterScoped,
		validName: nameIsPathSegment,
		columns: []column[T]{
			nameColumn[T](),
			text("Role", func(b T) string { return roleOf(b).Kind + "/" + roleOf(b).Name }),
			ageColumn[T](),
			text("Subjects", func(b T) string {
				_, subjects := parts(b)
				var names []string
				for _, s := range subjects {
					names = append(names, s.Kind+"/"+path.Join(s.Namespace, s.Name))
				}
				return strings.Join(names, ", ")
			}).wide(),
		},
		defaults: func(b T) {
			role, subjects := parts(b)
			role.APIGroup = cmp.Or(role.APIGroup, rbacv1.GroupName)
			for i, s := range subjects {
				subjects[i].APIGroup = cmp.Or(s.APIGroup, subjectGroups[s.Kind])
			}
		},
		validate: func(b T) field.ErrorList {
			role, subjects := parts(b)
			return append(validateRoleRef(*role, clusterScoped), validateSubjects(subjects, clusterScoped)...)
		},
		validateUpdate: func(b, old T) field.ErrorList {
			if roleOf(b) != roleOf(old) {
				return field.ErrorList{field.Forbidden(field.NewPath("roleRef"), "a binding's role cannot change; delete the binding and create it again")}
			}
			return nil
		},
	}
}

// subjectGroups has the API group of each kind of subject.
var subjectGroups = map[string]string{rbacv1.ServiceAccountKind: "", rbacv1.UserKind: rbacv1.GroupName, rbacv1.GroupKind: rbacv1.GroupName}

func validateRules(rules []rbacv1.PolicyRule, namespaced bool) (errs field.ErrorList) {
	for i, rule := range rules {
		at := field.NewPath("rules").Index(i)
		need := func(name string, values []string) {
			if len(values) == 0 {
				errs = append(errs, field.Required(at.Child(name), "give at least one"))
			}
		}
		switch need("verbs", rule.Verbs); {
		case len(rule.NonResourceURLs) == 0:
			need("apiGroups", rule.APIGroups)
			need("resources", rule.Resources)
		case namespaced:
			errs = append(errs, field.Forbidden(at.Child("nonResourceURLs"), "these are in no namespace; use a ClusterRole"))
		case len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0:
			errs = append(errs, field.Forbidden(at.Child("nonResourceURLs"), "a rule is for resources or for URLs; write two rules"))
		}
	}
	return errs
}

func validateRoleRef(role rbacv1.RoleRef, clusterScoped bool) field.ErrorList {
	at, kinds := field.NewPath("roleRef"), []string{"ClusterRole", "Role"}
	if clusterScoped {
		kinds = kinds[:1]
	}
	errs := slices.Concat(oneOf(at.Child("apiGroup"), role.APIGroup, rbacv1.GroupName), oneOf(at.Child("kind"), role.Kind, kinds...))
	if role.Name == "" {
		return append(errs, field.Required(at.Child("name"), ""))
	}
	return append(errs, invalid(at.Child("name"), role.Name, nameIsPathSegment(role.Name, false))...)
}

func validateSubjects(subjects []rbacv1.Subject, clusterScoped bool) (errs field.ErrorList) {
	for i, s := range subjects {
		at := field.NewPath("subjects").Index(i)
		errs = append(errs, oneOf(at.Child("kind"), s.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind)...)
		errs = append(errs, oneOf(at.Child("apiGroup"), s.APIGroup, subjectGroups[s.Kind])...)
		switch {
		case s.Name == "":
			errs = append(errs, field.Required(at.Child("name"), ""))
		case s.Kind == rbacv1.ServiceAccountKind && clusterScoped && s.Namespace == "":
			errs = append(errs, field.Required(at.Child("namespace"), "say which namespace's account is meant"))
		case s.Kind == rbacv1.ServiceAccountKind:
			errs = append(errs, invalid(at.Child("name"), s.Name, validation.ValidateServiceAccountName(s.Name, false))...)
		}
	}
	return errs
}
