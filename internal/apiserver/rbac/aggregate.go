package rbac

import (
	"context"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/tools/cache"
)

// KeepAggregated fills each ClusterRole that has an aggregationRule, at each change that the informer
// of ClusterRoles sees, until ctx ends.
func KeepAggregated(ctx context.Context, informer cache.SharedInformer, client rbacclient.ClusterRoleInterface) error {
	changed := make(chan struct{}, 1)
	note := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: note, DeleteFunc: note, UpdateFunc: func(_, obj any) { note(obj) }}); err != nil {
		return err
	}
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-again:
		}
		if again = nil; aggregate(ctx, client) != nil {
			again = time.After(time.Second)
		}
	}
}

func aggregate(ctx context.Context, client rbacclient.ClusterRoleInterface) error {
	all, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, role := range all.Items {
		if role.AggregationRule == nil {
			continue
		}
		if rules := gather(&role, all.Items, map[string]bool{}); !equality.Semantic.DeepEqual(rules, role.Rules) {
			role.Rules = rules
			if _, err := client.Update(ctx, &role, metav1.UpdateOptions{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// gather follows selectors down to roles with rules of their own, so roles that select each other keep nothing alive.
func gather(role *rbacv1.ClusterRole, all []rbacv1.ClusterRole, seen map[string]bool) (rules []rbacv1.PolicyRule) {
	if seen[role.Name] = true; role.AggregationRule == nil {
		return role.Rules
	}
	for _, other := range all {
		selects := func(s metav1.LabelSelector) bool {
			selector, err := metav1.LabelSelectorAsSelector(&s)
			return err == nil && selector.Matches(labels.Set(other.Labels))
		}
		if !seen[other.Name] && slices.ContainsFunc(role.AggregationRule.ClusterRoleSelectors, selects) {
			rules = append(rules, gather(&other, all, seen)...)
		}
	}
	return rules
}
