package serving

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/settings"
)

// An entrance is one way into a Route: its own name, or that of a tag.
type entrance struct {
	tag string
	// name is that of its core Service, whose owner has the right to the entrance.
	name   string
	public string // empty if it is cluster-local
}

func publicHosts(entrances []entrance) (hosts []string) {
	for _, e := range entrances {
		if e.public != "" {
			hosts = append(hosts, e.public)
		}
	}
	return hosts
}

// entrances returns those that a Route has the right to, the main one first, and the verdict on
// the others. With write set, it claims them.
func (c *routeController) entrances(ctx context.Context, route *servingv1.Route, traffic split, write bool) (found []entrance, all verdict, err error) {
	tags := []string{""}
	for _, target := range traffic {
		if !slices.Contains(tags, target.Tag) {
			tags = append(tags, target.Tag)
		}
	}
	all, names := fine, c.Settings()
	for _, tag := range tags {
		e := entrance{tag: tag}
		if e.name, err = names.TaggedName(route.Name, tag); err == nil {
			e.public, err = names.Host(route.Name, tag, route.ObjectMeta)
		}
		if err != nil {
			all = all.worse(failed("InvalidHost", "The Route can have no host, since %v: choose a shorter name or tag.", err))
			continue
		}
		service, problem, err := c.coreService(ctx, route, e.name, write)
		if loop.Refused(err) {
			problem = new(failed("CreationFailed", "The core Service %q cannot be stored: %v", e.name, err))
		} else if err != nil {
			return nil, all, err
		}
		if problem != nil {
			all = all.worse(*problem)
			continue
		}
		if clusterLocal(route) || clusterLocal(service) || gateway.IsInternalHost(e.public) || strings.HasSuffix(e.public, names.LocalSuffix()) {
			e.public = ""
		}
		found = append(found, e)
	}
	return found, all, nil
}

func clusterLocal(obj client.Object) bool {
	return obj.GetLabels()[servingv1.VisibilityLabel] == servingv1.VisibilityClusterLocal
}

// publish puts a Route's hosts into the gateway's table.
func (c *routeController) publish(ctx context.Context, route *servingv1.Route, entrances []entrance, course *course) (verdict, error) {
	guard, err := c.guardOf(ctx, route, course)
	if err != nil {
		return fine, err
	}
	current, traffic := c.Settings(), course.split
	routing, _ := current.Routing(route.Annotations)
	var hosts []gateway.Host
	for _, e := range entrances {
		host := gateway.Host{
			Name: gateway.InternalHost(e.name, route.Namespace), Internal: true,
			Targets: traffic.targets(route.Namespace, e.tag), Sticky: routing.Sticky, Policies: guard.policies,
		}
		if routing.Async {
			host.Async = &gateway.Async{Queue: string(route.UID), Route: host.Name}
		}
		if current.Features.Enabled(settings.TagHeaderRouting) {
			if host.Tag = e.tag; e.tag == "" {
				host.Tags = traffic.tags(route.Namespace, entrances, e.public != "")
			}
		}
		if hosts = append(hosts, host); e.public != "" {
			host.Name, host.Internal = e.public, false
			hosts = append(hosts, host)
		}
	}
	return guard.verdict.worse(c.expose(ownerName(routeKind, client.ObjectKeyFromObject(route)), hosts, routing, false, nil)), nil
}

// tags returns the revision of each tag that a header may choose. Behind a public host, that leaves
// out the tags that have been made cluster-local.
func (s split) tags(namespace string, entrances []entrance, public bool) map[string]pool.Key {
	tags := map[string]pool.Key{}
	for _, e := range entrances {
		if e.tag != "" && (e.public != "" || !public) {
			tags[e.tag] = s.targets(namespace, e.tag)[0].Revision
		}
	}
	return tags
}

// targets returns where the requests for a tag go, or those for the main host if tag is empty.
func (s split) targets(namespace, tag string) (targets []gateway.Target) {
	for _, target := range s {
		key := pool.Key{Namespace: namespace, Name: target.RevisionName}
		if tag != "" && target.Tag == tag {
			return []gateway.Target{{Revision: key, Percent: 100}}
		}
		if tag == "" && share(target) > 0 {
			targets = append(targets, gateway.Target{Revision: key, Percent: share(target)})
		}
	}
	return targets
}

func (c *routeController) reportAddresses(status *servingv1.RouteStatus, entrances []entrance, traffic split, namespace string) {
	status.RouteStatusFields = servingv1.RouteStatusFields{Traffic: slices.Clone(traffic)}
	for _, e := range entrances {
		internal := "http://" + e.name + "." + namespace + c.Settings().LocalSuffix()
		address := internal
		if e.public != "" {
			address = c.publicURL(e.public)
		}
		if e.tag == "" {
			status.URL, status.Address = address, &servingv1.Addressable{URL: internal}
		}
		for i := range status.Traffic {
			if e.tag != "" && status.Traffic[i].Tag == e.tag {
				status.Traffic[i].URL = address
			}
		}
	}
}
