package serving

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/access"
	"rouse.dev/rouse/internal/certs"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/httptrigger"
	"rouse.dev/rouse/internal/settings"
)

// settle gives each path of a host to one trigger, puts them into the gateway, and writes the outcome
// into the statuses. Only with write set does it write to the API, to claim the host.
func (c *pathController) settle(ctx context.Context, key client.ObjectKey, members []*member, write bool) error {
	host, err := c.claimHost(ctx, key, members, write)
	if err != nil {
		return err
	}
	var winners []*member
	for _, m := range members {
		claimed := host
		if i := slices.IndexFunc(winners, func(w *member) bool { return w.rule.Prefix == m.rule.Prefix }); i >= 0 {
			claimed = failed("PathTaken", "The HTTPTrigger %q has this host and path: delete one of them, or choose another path.", winners[i].Name)
		}
		_, noPrefix := httptrigger.Prefix(&m.Spec)
		wins := claimed == fine && noPrefix == nil
		if m.invalid != nil {
			claimed = failed("Invalid", "The trigger is wrong: %s.", strings.ReplaceAll(m.invalid.Error(), "\n", "; "))
		}
		m.Status.Set(claimed.as(functions.ConditionPathClaimed))
		if m.Status.URL, m.Status.Annotations = "", nil; !wins {
			m.Status.Conditions = slices.DeleteFunc(m.Status.Conditions, func(c servingv1.Condition) bool {
				return c.Type != functions.ConditionPathClaimed && c.Type != servingv1.ConditionReady
			})
			continue
		}
		if err := c.resolve(ctx, m); err != nil {
			return err
		}
		winners = append(winners, m)
	}
	if len(winners) == 0 {
		c.withdraw(ownerName(httpTriggerKind, key))
		return nil
	}
	return c.publish(ctx, key, winners)
}

// resolve completes a trigger's rule. One that cannot be served keeps its path closed, so that its
// requests do not pass to a shorter prefix that asks for no password.
func (c *pathController) resolve(ctx context.Context, m *member) error {
	name := m.Spec.FunctionName
	fn, err := loop.Find[functions.Function](ctx, c.client, m.Namespace, name)
	if err != nil {
		return err
	}
	route, err := loop.Find[servingv1.Route](ctx, c.client, m.Namespace, name)
	if err != nil {
		return err
	}
	exists, alias := fn != nil && fn.DeletionTimestamp == nil, gateway.InternalHost(name, m.Namespace)
	// The tag of another Route may have the name of one that has no address.
	routed := route != nil && route.DeletionTimestamp == nil && route.Status.Address != nil
	if m.invalid != nil || m.wantsTLS() && c.Certificates == nil {
		m.rule = gateway.Path{Prefix: m.rule.Prefix}
	} else if exists && routed {
		m.rule.Alias = alias
	}
	resolved := unknown("FunctionNotReady", "The Function %q has no ready revision yet.", name)
	switch {
	case !exists:
		resolved = failed("FunctionNotFound", "The Function %q does not exist: create it, or name another.", name)
	case routed && len(route.Status.Traffic) > 0 && c.Table.HasInternal(alias):
		resolved = fine
	case fn.IsFailed():
		resolved = failed("FunctionNotReady", "The Function %q has failed: its status says why.", name)
	}
	m.Status.Set(resolved.as(functions.ConditionFunctionResolved))

	auth := fine
	if m.Spec.BasicAuthSecret != "" {
		m.rule.Users, auth = c.usersIn(m.Namespace, m.Spec.BasicAuthSecret)
		if auth == fine && routed && route.Status.URL != route.Status.Address.URL {
			auth.reason = "FunctionIsPublic"
			auth.message = "The Function's own URL, " + route.Status.URL + ", asks for no password: close it with the label " +
				servingv1.VisibilityLabel + "=" + servingv1.VisibilityClusterLocal + " on the Function."
		}
	}
	m.Status.Set(auth.as(functions.ConditionAuthReady))
	return nil
}

// usersIn returns no users, and so lets nobody pass, unless the whole file is right.
func (c *pathController) usersIn(namespace, name string) (*access.Users, verdict) {
	const reason = "AuthFailed"
	secret := loop.Sources{Cache: c.client}.Secret(namespace, name)
	if secret == nil {
		return &access.Users{}, failed(reason, "The Secret %q does not exist: create it, with an htpasswd file under the key %s.", name, httptrigger.AuthKey)
	}
	file, found := secret.Data[httptrigger.AuthKey]
	if !found {
		return &access.Users{}, failed(reason, "The Secret %q has no key %s: put the htpasswd file there.", name, httptrigger.AuthKey)
	}
	hashes, err := httptrigger.Hashes(file)
	if err != nil {
		return &access.Users{}, failed(reason, "The htpasswd file in the Secret %q will not do, since %v.", name, err)
	}
	return &access.Users{Hashes: hashes}, fine
}

func (m *member) wantsTLS() bool { return m.Spec.TLSAcme || m.Spec.TLSSecret != "" }

// issuedSecret is where Kubeless has had cert-manager keep a trigger's certificate.
func issuedSecret(trigger *functions.HTTPTrigger) string { return trigger.Name + "-tls" }

// secretOf names the Secret with a host's one certificate, if there is such a Secret. What Kubeless has
// left counts only while it is valid, since nothing may renew it.
func (c *pathController) secretOf(host string, winners []*member) string {
	if i := slices.IndexFunc(winners, func(m *member) bool { return m.invalid == nil && m.Spec.TLSSecret != "" }); i >= 0 {
		return winners[i].Spec.TLSSecret
	}
	for _, m := range winners {
		if secret := (loop.Sources{Cache: c.client}).Secret(m.Namespace, issuedSecret(m.HTTPTrigger)); m.Spec.TLSAcme && secret != nil {
			if cert, err := certificateIn(secret); err == nil && certs.Check(cert, host, time.Now()) == nil {
				return secret.Name
			}
		}
	}
	return ""
}

func (c *pathController) publish(ctx context.Context, key client.ObjectKey, winners []*member) (err error) {
	// By age alone, so that the same Secret is chosen each time.
	slices.SortFunc(winners, func(a, b *member) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	owner, host, shown := ownerName(httpTriggerKind, key), gateway.Host{Name: key.Name}, key.Name
	var routing settings.Routing
	for _, m := range winners {
		own, _ := c.Settings().Routing(m.Annotations)
		m.rule.Plain = !m.Spec.TLSAcme && !own.RedirectHTTP
		routing.AutoTLS = routing.AutoTLS || own.AutoTLS || m.Spec.TLSAcme
		routing.RedirectHTTP = routing.RedirectHTTP || !m.rule.Plain
		host.Paths = append(host.Paths, m.rule)
	}
	secretName, insists := c.secretOf(key.Name, winners), slices.ContainsFunc(winners, (*member).wantsTLS)
	routing.AutoTLS = routing.AutoTLS && secretName == ""
	if key.Name == gateway.AnyHost {
		domains := c.Settings().Domains
		routing, shown = settings.Routing{}, domains[len(domains)-1].Name
		if host.Except, err = c.notAny(ctx, key.Namespace); err != nil {
			return err
		}
	}
	own, secret := c.certificateOf(owner, key.Namespace, secretName, key.Name)
	ingress := c.expose(owner, []gateway.Host{host}, routing, insists, own)
	for _, m := range winners {
		secured := c.secured([]string{key.Name}, m.wantsTLS() || !m.rule.Plain)
		switch {
		case !m.wantsTLS() && m.rule.Plain:
		case secret != fine:
			secured = secret
		case m.wantsTLS() && c.Certificates == nil:
			secured = httpsOff
		case m.wantsTLS() && secured.reason == tlsNotEnabled:
			secured = failed(provisionFailed, "No authority is set up that would issue a certificate for %s: ask the operator for one, or put a certificate into the Secret %q.", key.Name, issuedSecret(m.HTTPTrigger))
		case secured == fine && m.Spec.TLSSecret != "" && m.Spec.TLSSecret != secretName:
			secured.reason, secured.message = "CertificateShared", "The host has one certificate, from the Secret "+secretName+" that an older trigger names."
		}
		m.Status.Set(secured.as(servingv1.ConditionCertificateProvisioned))
		if m.Status.Set(ingress.as(servingv1.ConditionIngressReady)); ingress.status == corev1.ConditionTrue {
			m.Status.URL = c.publicURL(shown) + (&url.URL{Path: m.rule.Prefix}).EscapedPath()
			m.Status.Annotations = map[string]string{heldPath: m.path()}
		}
	}
	return nil
}
