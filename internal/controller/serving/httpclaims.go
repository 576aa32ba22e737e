package serving

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	networking "rouse.dev/rouse/api/networking/v1alpha1"
	"rouse.dev/rouse/api/serving/v1beta1"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/httptrigger"
)

const (
	// heldPath, among a status's annotations, is the host and prefix that a trigger has won.
	heldPath = "rouse.dev/path"
	// hostTaken is the reason that keeps a trigger from claiming its host until its spec changes.
	hostTaken = "HostTaken"
)

// A member is one of the triggers of a host.
type member struct {
	*functions.HTTPTrigger
	stored *functions.HTTPTriggerStatus
	rule   gateway.Path
	// invalid is for one that has been stored without admission, or under other settings.
	invalid error
}

func (m *member) path() string { return httptrigger.Host(&m.Spec) + m.rule.Prefix }

func (m *member) holds() bool { return m.stored.Annotations[heldPath] == m.path() }

// membersOf returns copies, in the order of their right to a path: its holder, and then by age.
func (c *pathController) membersOf(ctx context.Context, key client.ObjectKey) (members []*member, err error) {
	var triggers functions.HTTPTriggerList
	err = c.client.List(ctx, &triggers, client.InNamespace(key.Namespace), client.MatchingFields{byDomain: key.Name})
	for i := range triggers.Items {
		if trigger := &triggers.Items[i]; trigger.DeletionTimestamp == nil {
			m := &member{HTTPTrigger: trigger, stored: trigger.Status.DeepCopy()}
			m.rule, _, m.invalid = httptrigger.Rule(trigger, c.Settings())
			members = append(members, m)
		}
	}
	rank := func(m *member) int {
		switch {
		case m.holds():
			return 0
		case m.invalid == nil:
			return 1
		}
		return 2
	}
	slices.SortFunc(members, func(a, b *member) int {
		// Times are in whole seconds. Versions are numbers, and order what one command has created.
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)), cmp.Compare(a.ResourceVersion, b.ResourceVersion))
	})
	return members, err
}

// claimHost reports whether a namespace's triggers have the right to their host. With write set, it takes a free one.
func (c *pathController) claimHost(ctx context.Context, key client.ObjectKey, members []*member, write bool) (verdict, error) {
	claim, err := loop.Find[networking.ClusterDomainClaim](ctx, c.client, "", key.Name)
	if err != nil {
		return fine, err
	}
	host := "the host " + key.Name
	if key.Name == gateway.AnyHost {
		host = "the empty host-name"
	}
	ours, onDemand := claim != nil && claim.Spec.Namespace == key.Namespace, claim != nil && claim.Labels[madeOnDemand] == "true"
	taken := failed(hostTaken, "Another namespace held %s when this trigger asked for it: choose another, or create the trigger again once it is free.", host)
	kind, holder, _ := strings.Cut(c.Table.Owner(key.Name), "/")
	switch {
	case ours && !onDemand: // the operator's word
		return fine, nil
	case c.reserved(key.Name, key.Namespace):
		return hostReserved(key.Name), nil
	case (kind == routeKind || kind == brokerKind) && !strings.HasPrefix(holder, key.Namespace+"/"): // these make no claims
		return taken, nil
	case ours:
		return fine, nil
	case !slices.ContainsFunc(members, (*member).mayClaim), claim != nil && (!onDemand || c.inUse(ctx, claim)):
		return taken, nil
	case claim != nil, !write:
		return unknown("", "Waiting for the claim on %s.", host), nil
	}
	return c.claim(ctx, key.Namespace, key.Name)
}

// mayClaim is false for a trigger that has been turned away. It would otherwise get the host in the
// moment for which its holder is without an object.
func (m *member) mayClaim() bool {
	return m.invalid == nil && (m.stored.ObservedGeneration != m.Generation || m.stored.Condition(functions.ConditionPathClaimed).Reason != hostTaken)
}

// inUse is false for a claim that is about to be released.
func (c *pathController) inUse(ctx context.Context, claim *networking.ClusterDomainClaim) bool {
	mapping, _ := loop.Find[v1beta1.DomainMapping](ctx, c.client, claim.Spec.Namespace, claim.Name)
	return mapping != nil || len(c.hostsOf(ctx, client.InNamespace(claim.Spec.Namespace), client.MatchingFields{byDomain: claim.Name})) > 0
}

// notAny returns the patterns of the hosts that an empty host-name does not get while they are unused:
// those of Routes, and what other namespaces have claimed.
func (c *pathController) notAny(ctx context.Context, namespace string) ([]string, error) {
	var claims networking.ClusterDomainClaimList
	err := c.client.List(ctx, &claims, client.UnsafeDisableDeepCopy)
	patterns := c.Settings().HostPatterns("*")
	for i := range claims.Items {
		if claim := &claims.Items[i]; claim.Spec.Namespace != namespace {
			patterns = append(patterns, claim.Name)
		}
	}
	slices.Sort(patterns)
	return patterns, err
}
