package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/net/idna"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	servingv1beta1 "rouse.dev/rouse/api/serving/v1beta1"
)

func newDomain() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:   "domain",
		Short: "Give services domains of your own",
		Example: `  rouse domain add shop.example.com shop
  rouse domain list`,
	}, newDomainAdd(), newDomainList(), deleteByName(&cobra.Command{
		Use:     "delete HOST...",
		Short:   "Stop serving domains",
		Example: "  rouse domain delete shop.example.com",
	}, domainKind, "domainmappings", hostName))
}

func newDomainAdd() *cobra.Command {
	var secret string
	var waiting waitFlags
	cmd := &cobra.Command{
		Use:   "add HOST SERVICE",
		Short: "Send a domain's requests to a service, and print its URL",
		Long: `Send a domain's requests to a service, and print its URL. A domain that exists
moves to SERVICE, and keeps its certificate unless --tls-secret is given.`,
		Example: `  rouse domain add shop.example.com shop
  rouse domain add shop.example.com shop --tls-secret shop-tls`,
		Args: needArgs(2, 2),
	}
	cmd.Flags().StringVar(&secret, "tls-secret", "", "the `name` of the Secret with the domain's certificate; empty removes it")
	waiting.register(cmd, "the domain is ready")
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		host := hostName(args[0])
		if len(validation.IsDNS1123Subdomain(host)) > 0 || !strings.Contains(host, ".") {
			return fmt.Errorf("%q is not a domain; give one such as shop.example.com, with no scheme, port, path or wildcard, and then the service", args[0])
		}
		svc, err := c.service(ctx, args[1])
		if err != nil {
			return err
		}
		if secret != "" {
			if _, err := c.secrets().Get(ctx, secret, metav1.GetOptions{}); apierrors.IsNotFound(err) {
				return fmt.Errorf("there is no secret %q in namespace %s; make it with `rouse secret tls`", secret, c.namespace)
			}
		}
		c.announce(fmt.Sprintf("Mapping %s to service %s", host, svc.Name), c.namespace)
		outcome, err := upsert(ctx, c.domains(c.namespace).Client, host, func(domain *servingv1beta1.DomainMapping, _ bool) error {
			if old := domain.Spec.Ref.Name; old != "" && old != svc.Name {
				c.say("%s: moving it from %s", host, old)
			}
			domain.Spec.Ref = servingv1beta1.Reference{
				APIVersion: servingv1.GroupVersion.String(), Kind: serviceKind.Kind, Name: svc.Name, Namespace: svc.Namespace,
			}
			if secret != "" {
				domain.Spec.TLS = &servingv1beta1.SecretTLS{SecretName: secret}
			} else if cmd.Flags().Changed("tls-secret") {
				domain.Spec.TLS = nil
			}
			return nil
		})
		if err != nil || !waiting.enabled {
			return err
		}
		waiting.lenient = outcome == outcomeUnchanged
		url, err := c.awaitDomain(ctx, waiting, c.namespace, host)
		if err == nil {
			_, err = fmt.Fprintln(c.stdout, url)
		}
		return err
	})
}

// hostName spells a domain as requests do: in lower-case ASCII, with no final dot.
func hostName(typed string) string {
	host, err := idna.Lookup.ToASCII(strings.TrimSuffix(typed, "."))
	if err != nil {
		return typed
	}
	return host
}

func newDomainList() *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the domains of a namespace",
		Example: "  rouse domain list",
		Args:    needArgs(0, 0),
	}
	format.register(cmd)
	return withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		list, err := c.domains(c.namespace).List(ctx, metav1.ListOptions{})
		switch {
		case err != nil:
			return err
		case format != "":
			return format.printList(c.stdout, list, servingv1beta1.GroupVersion.WithKind("DomainMappingList"))
		case len(list.Items) == 0:
			c.say("There are no domains in namespace %s.", c.namespace)
			return nil
		}
		return printTable(c.stdout, domainRows(list.Items))
	})
}

func domainRows(domains []servingv1beta1.DomainMapping) [][]string {
	rows := [][]string{{"DOMAIN", "SERVICE", "URL", "TLS-SECRET", "READY", "MESSAGE"}}
	for _, d := range domains {
		ready := readiness(&d.Status.Status, d.Generation)
		secret := ptr.Deref(d.Spec.TLS, servingv1beta1.SecretTLS{}).SecretName
		rows = append(rows, []string{d.Name, d.Spec.Ref.Name, d.Status.URL, secret, string(ready.Status), cmp.Or(ready.Message, ready.Reason)})
	}
	return rows
}

// domainsOf returns the domains that lead to a service. Its Route and core Service have its name.
func (c *client) domainsOf(ctx context.Context, svc *servingv1.Service) ([]servingv1beta1.DomainMapping, error) {
	list, err := c.domains(svc.Namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) { // the rest of a description is still of use
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(d servingv1beta1.DomainMapping) bool { return d.Spec.Ref.Name != svc.Name }), nil
}

// awaitDomain returns a domain's URL once it is ready.
func (c *client) awaitDomain(ctx context.Context, w waitFlags, namespace, host string) (string, error) {
	list := c.suggest(namespace, "domain", "list")
	domain, err := awaitGoal(ctx, c, w, following(c.domains(namespace)), goal[*servingv1beta1.DomainMapping]{
		noun: "domain", name: host, condition: servingv1.ConditionReady,
		status:  func(d *servingv1beta1.DomainMapping) *servingv1.Status { return &d.Status.Status },
		inspect: list, diagnose: func(*servingv1beta1.DomainMapping) string { return list },
	})
	if err != nil {
		return "", err
	}
	return domain.Status.URL, nil
}
