package cli

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/kubernetes"
)

// A kubeconfig is a service account, and a RoleBinding in the namespace that it is for. The account is
// kept outside that namespace, where an editor could make tokens for it, and for each of the others.
const (
	usersNamespace      = "rouse-users"
	grantNamespaceLabel = "rouse.dev/namespace"
	grantRoleAnnotation = "rouse.dev/role"
	grantEndAnnotation  = "rouse.dev/expires"
)

func (c *client) grantAccount(name string) string { return c.namespace + "." + name }
func grantBinding(name string) string             { return "rouse-user-" + name }

func newKubeconfig() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:   "kubeconfig",
		Short: "Give a teammate or a pipeline access to one namespace",
		Example: `  rouse kubeconfig create pipeline -n shop > pipeline.kubeconfig
  rouse kubeconfig revoke pipeline -n shop`,
	}, newKubeconfigCreate(), newKubeconfigList(), newKubeconfigRevoke())
}

type grantSummary struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	User      string    `json:"user"`
	Role      string    `json:"role"`
	Expires   time.Time `json:"expires"`
}

func newKubeconfigList() *cobra.Command {
	var format outputFormat
	var everywhere bool
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the kubeconfigs that have been given out for a namespace",
		Example: "  rouse kubeconfig list -n shop",
		Args:    needArgs(0, 0),
	}
	format.register(cmd)
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list those of every namespace")
	return withOperator(cmd, func(ctx context.Context, c *client, api kubernetes.Interface, _ []string) error {
		namespace, where := c.scope(everywhere)
		selector := grantNamespaceLabel + prefixed("=", namespace)
		accounts, err := api.CoreV1().ServiceAccounts(usersNamespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		grants, rows := []grantSummary{}, [][]string{{"NAME", "ROLE", "EXPIRES", "AGE", "NAMESPACE"}}
		for _, account := range accounts.Items {
			grant := summariseGrant(&account)
			expires := "expired"
			if left := time.Until(grant.Expires); left > 0 {
				expires = "in " + duration.HumanDuration(left)
			}
			grants, rows = append(grants, grant), append(rows, []string{grant.Name, grant.Role, expires, age(account.CreationTimestamp.Time), grant.Namespace})
		}
		switch {
		case format != "":
			return format.print(c.stdout, grants)
		case len(grants) == 0:
			c.say("No kubeconfig has been given out for %s.", where)
			return nil
		}
		return printTable(c.stdout, rows)
	})
}

func summariseGrant(account *corev1.ServiceAccount) grantSummary {
	namespace, name, _ := strings.Cut(account.Name, ".")
	expires, _ := time.Parse(time.RFC3339, account.Annotations[grantEndAnnotation])
	return grantSummary{namespace, name, serviceaccount.MakeUsername(account.Namespace, account.Name), account.Annotations[grantRoleAnnotation], expires}
}

func newKubeconfigRevoke() *cobra.Command {
	return withOperator(&cobra.Command{
		Use:     "revoke NAME",
		Aliases: []string{"delete"},
		Short:   "Make every copy of a kubeconfig useless",
		Example: "  rouse kubeconfig revoke pipeline -n shop",
		Args:    needArgs(1, 1),
	}, func(ctx context.Context, c *client, api kubernetes.Interface, args []string) error {
		c.announce("Revoking the kubeconfig "+args[0], c.namespace)
		if err := c.revoke(ctx, api, args[0]); err != nil {
			return err
		}
		c.warnOfBindings(ctx, api, args[0])
		_, err := fmt.Fprintln(c.stdout, "kubeconfig/"+args[0], "revoked")
		return err
	})
}

func (c *client) revoke(ctx context.Context, api kubernetes.Interface, name string) error {
	account := api.CoreV1().ServiceAccounts(usersNamespace).Delete(ctx, c.grantAccount(name), metav1.DeleteOptions{})
	if account != nil && !apierrors.IsNotFound(account) {
		return account
	}
	binding := api.RbacV1().RoleBindings(c.namespace).Delete(ctx, grantBinding(name), metav1.DeleteOptions{})
	switch {
	case !apierrors.IsNotFound(binding):
		return binding
	case account != nil:
		return fmt.Errorf("namespace %s has no kubeconfig %q; see %s", c.namespace, name, c.suggest(c.namespace, "kubeconfig", "list"))
	}
	return nil
}

// warnOfBindings names what the operator has added for an account. A binding knows it by name alone.
func (c *client) warnOfBindings(ctx context.Context, api kubernetes.Interface, name string) {
	check := func(kind string, binding metav1.ObjectMeta, subjects []rbacv1.Subject) {
		if slices.Contains(subjects, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: usersNamespace, Name: c.grantAccount(name)}) {
			c.warn(fmt.Sprintf("the %s %s would also serve a new kubeconfig named %s; remove the account from it", kind, path.Join(binding.Namespace, binding.Name), name))
		}
	}
	if bindings, err := api.RbacV1().RoleBindings("").List(ctx, metav1.ListOptions{}); err == nil {
		for _, b := range bindings.Items {
			check("RoleBinding", b.ObjectMeta, b.Subjects)
		}
	}
	if bindings, err := api.RbacV1().ClusterRoleBindings().List(ctx, metav1.ListOptions{}); err == nil {
		for _, b := range bindings.Items {
			check("ClusterRoleBinding", b.ObjectMeta, b.Subjects)
		}
	}
}

// withOperator is withClient for the kubeconfig commands, which need Kubernetes's own kinds and the operator's rights.
func withOperator(cmd *cobra.Command, run func(context.Context, *client, kubernetes.Interface, []string) error) *cobra.Command {
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		api, err := kubernetes.NewForConfig(c.config)
		if err != nil {
			return err
		}
		if err = run(ctx, c, api, args); apierrors.IsForbidden(err) {
			return fmt.Errorf("only the operator's own kubeconfig can manage others: %w", err)
		}
		return err
	})
}
