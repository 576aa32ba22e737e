package serving

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/access"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/function"
	"rouse.dev/rouse/internal/settings"
)

// A guard is the policies of some hosts, and the verdict on them.
type guard struct {
	policies []access.Policy
	verdict  verdict
}

var unguarded = guard{verdict: fine}

func (c *Controllers) guardFrom(kind string, key client.ObjectKey, annotations map[string]string) guard {
	policy, errs := c.Settings().Policy(annotations)
	if policy == nil {
		return unguarded
	}
	policy.Namespace, policy.Owner = key.Namespace, kind+"/"+key.Name
	g := guard{[]access.Policy{*policy}, fine}
	if len(errs) > 0 {
		g.verdict = failed("InvalidPolicy", "Every request is refused, since the annotation %s of the %s %q %s.", errs[0].Field, kind, key.Name, errs[0].Detail)
	}
	return g
}

func (g *guard) join(other guard) {
	for _, policy := range other.policies {
		if !slices.ContainsFunc(g.policies, func(p access.Policy) bool { return p.Owner == policy.Owner }) {
			g.policies, g.verdict = append(g.policies, policy), g.verdict.worse(other.verdict)
		}
	}
}

// guardOf returns a Route's own policy, and those of the Configurations that it leads to or is about to.
// So a second Route is no way around a Service's.
func (c *routeController) guardOf(ctx context.Context, route *servingv1.Route, course *course) (guard, error) {
	all, err := c.ownGuard(ctx, routeKind, route)
	if err != nil || route.Labels[servingv1.ServiceLabel] != "" && serviceOf(route) != "" { // which leads to its Service's revisions alone
		return all, err
	}
	known := map[string]guard{}
	for _, target := range slices.Concat(route.Spec.Traffic, course.split) {
		g, found, err := c.targetGuard(ctx, route.Namespace, target)
		if err != nil {
			return all, err
		}
		// What is being deleted serves for a moment longer than its policy can be read.
		if last, had := course.guards[target.RevisionName]; had && !found {
			g = last
		}
		if all.join(g); target.RevisionName != "" {
			known[target.RevisionName] = g
		}
	}
	course.guards = known
	return all, nil
}

// targetGuard reports false if the revision or its Configuration is gone.
func (c *routeController) targetGuard(ctx context.Context, namespace string, target trafficTarget) (_ guard, found bool, _ error) {
	name, missing := target.ConfigurationName, unguarded
	if target.RevisionName != "" {
		revision, err := loop.Find[servingv1.Revision](ctx, c.client, namespace, target.RevisionName)
		if revision == nil {
			return unguarded, false, err
		}
		if name = revision.Labels[servingv1.ConfigurationLabel]; name != "" && metav1.GetControllerOfNoCopy(revision) != nil {
			missing.policies = []access.Policy{{Broken: true}}
		}
	}
	config, err := loop.Find[servingv1.Configuration](ctx, c.client, namespace, name)
	if config == nil {
		return missing, false, err
	}
	g, err := c.ownGuard(ctx, "Configuration", config)
	return g, true, err
}

// ownGuard reads a Route's or a Configuration's policy from its Service, and lays that one's Function's
// over it. Their copies lag, and stand still while a template is refused or a build runs.
func (c *routeController) ownGuard(ctx context.Context, kind string, obj client.Object) (guard, error) {
	key := client.ObjectKey{Namespace: obj.GetNamespace(), Name: serviceOf(obj)}
	if key.Name == "" {
		return c.guardFrom(kind, client.ObjectKeyFromObject(obj), obj.GetAnnotations()), nil
	}
	service, err := loop.Find[servingv1.Service](ctx, c.client, key.Namespace, key.Name)
	if service == nil || !metav1.IsControlledBy(obj, service) {
		return c.guardFrom("Service", key, obj.GetAnnotations()), err
	}
	annotations := merged(service.Annotations, nil)
	fn, err := loop.Find[functions.Function](ctx, c.client, key.Namespace, function.Owner(service))
	if fn != nil {
		for name, value := range fn.Annotations {
			if settings.IsPolicy(name) {
				annotations[name] = value
			}
		}
	}
	return c.guardFrom("Service", key, annotations), err
}

// serviceOf returns the name of the Service that owns a Route or a Configuration, or "".
func serviceOf(obj client.Object) string {
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil && owner.Kind == "Service" && owner.APIVersion == servingv1.GroupVersion.String() {
		return owner.Name
	}
	return ""
}

// routesGuardedBy names the Routes that have the policy of a Configuration, or of the Service or Function of that name.
func (c *routeController) routesGuardedBy(ctx context.Context, obj client.Object) []string {
	namespace := obj.GetNamespace()
	names := append(c.routesBy(ctx, namespace, byConfiguration, obj.GetName()), obj.GetName())
	var revisions servingv1.RevisionList
	_ = c.indexed(ctx, &revisions, namespace, byConfiguration, obj.GetName())
	for i := range revisions.Items {
		names = append(names, c.routesBy(ctx, namespace, byRevision, revisions.Items[i].Name)...)
	}
	return names
}
