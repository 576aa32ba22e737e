package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	servingv1beta1 "rouse.dev/rouse/api/serving/v1beta1"
)

// completionPatience is how long a shell may seem to hang.
const completionPatience = 2 * time.Second

// A nameSource lists the words that may follow some arguments. It has none to offer if the server does not answer.
type nameSource func(ctx context.Context, c *client, args []string) []string

var (
	functionNames = namesOf(functions.GroupVersion.WithResource("functions"))
	serviceNames  = together(namesOf(servingv1.GroupVersion.WithResource("services")), functionNames)
	secretNames   = namesOf(corev1.SchemeGroupVersion.WithResource("secrets"))
)

// argumentNames has the source for each argument of a command, by its path. The last stands for all that follow.
func argumentNames() map[string][]nameSource {
	anything := together(serviceNames, triggerNames)
	table := map[string][]nameSource{
		"describe": {anything, nil}, "delete": {anything}, "logs": {serviceNames, nil}, "restart": {serviceNames, nil},
		"traffic": {serviceNames, shareNames}, "rollback": {serviceNames, revisionNames, nil},
		"domain add": {nil, serviceNames, nil}, "domain delete": {namesOf(servingv1beta1.GroupVersion.WithResource("domainmappings"))},
		"secret set": {secretNames, nil}, "secret tls": {secretNames, nil}, "secret registry": {secretNames, nil}, "secret delete": {secretNames},
		"deadletters show": {letterNames, nil}, "deadletters replay": {letterNames}, "deadletters purge": {letterNames},
		"kubeconfig revoke": {grantNames, nil}, "function list": {functionNames},
	}
	for _, path := range []string{"function update", "function call", "function describe", "function logs", "function delete", "autoscale create", "autoscale delete"} {
		table[path] = []nameSource{functionNames, nil}
	}
	for _, k := range triggerKinds {
		if k.word == "" { // Knative's kinds have no commands
			continue
		}
		names := namesOf(k.groupResource())
		table["trigger "+k.word+" update"], table["trigger "+k.word+" delete"] = []nameSource{names, nil}, []nameSource{names}
	}
	return table
}

// flagNames has the source for a flag of any command.
var flagNames = map[string]nameSource{
	"namespace": namespaceNames, "revision": revisionNames, "runtime": runtimeNames, "trigger": triggerNames,
	"function": functionNames, "function-name": functionNames,
	"secret": secretNames, "secrets": secretNames, "env-from-secret": secretNames, "tls-secret": secretNames, "basic-auth-secret": secretNames,
}

// addCompletion covers a command and all below it. A shell offers files only to a command that takes a FILE or a PATH.
func addCompletion(cmd *cobra.Command, arguments map[string][]nameSource) {
	_, path, _ := strings.Cut(cmd.CommandPath(), " ")
	if sources := arguments[path]; sources != nil {
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			return sources[min(len(args), len(sources)-1)].complete(cmd, args, prefix)
		}
	} else if !strings.Contains(cmd.Use, "FILE") && !strings.Contains(cmd.Use, "PATH") {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if source := flagNames[flag.Name]; source != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, source.complete)
		} else if choices := strings.Split(flag.Value.Type(), "|"); len(choices) > 1 {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
		}
	})
	for _, verb := range cmd.Commands() {
		addCompletion(verb, arguments)
	}
}

// complete may be called on nil.
func (source nameSource) complete(cmd *cobra.Command, args []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
	if source == nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	c, err := connect(cmd)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(quietly(cmd.Context()), completionPatience)
	defer cancel()
	names = slices.DeleteFunc(source(ctx, c, args), func(name string) bool { return !strings.HasPrefix(name, prefix) || slices.Contains(args, name) })
	slices.Sort(names)
	if len(names) > 0 && strings.HasSuffix(names[0], "=") {
		return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

// listNames asks for metadata alone, and so for no Secret's values.
func (c *client) listNames(ctx context.Context, resource schema.GroupVersionResource, namespace, selector string) (names []string) {
	api, err := metadata.NewForConfig(c.config)
	if err != nil {
		return nil
	}
	if list, err := api.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector}); err == nil {
		for _, item := range list.Items {
			names = append(names, item.Name)
		}
	}
	return names
}

func namesOf(resource schema.GroupVersionResource) nameSource {
	return func(ctx context.Context, c *client, _ []string) []string {
		return c.listNames(ctx, resource, c.namespace, "")
	}
}

func together(a, b nameSource) nameSource {
	return func(ctx context.Context, c *client, args []string) []string {
		return append(a(ctx, c, args), b(ctx, c, args)...)
	}
}

func namespaceNames(ctx context.Context, c *client, _ []string) []string {
	return c.listNames(ctx, corev1.SchemeGroupVersion.WithResource("namespaces"), "", "")
}

func revisionNames(ctx context.Context, c *client, args []string) []string {
	if len(args) == 0 {
		return nil
	}
	return c.listNames(ctx, servingv1.GroupVersion.WithResource("revisions"), c.namespace, servingv1.ConfigurationLabel+"="+args[0])
}

func shareNames(ctx context.Context, c *client, args []string) (shares []string) {
	for _, name := range append(revisionNames(ctx, c, args), latestTarget) {
		shares = append(shares, name+"=")
	}
	return shares
}

func triggerNames(ctx context.Context, c *client, _ []string) (names []string) {
	for _, k := range triggersAndBrokers {
		for _, name := range c.listNames(ctx, k.groupResource(), c.namespace, "") {
			names = append(names, k.singular()+"/"+name)
		}
	}
	return names
}

func grantNames(ctx context.Context, c *client, _ []string) (names []string) {
	for _, binding := range c.listNames(ctx, rbacv1.SchemeGroupVersion.WithResource("rolebindings"), c.namespace, "") {
		if name, found := strings.CutPrefix(binding, grantBinding("")); found {
			names = append(names, name)
		}
	}
	return names
}

func letterNames(ctx context.Context, c *client, _ []string) (ids []string) {
	const oldest = 100
	_ = c.eachLetter(ctx, "", 0, func(letter eventingv1.DeadLetter) bool {
		ids = append(ids, fmt.Sprint(letter.ID))
		return len(ids) < oldest
	})
	return ids
}

func runtimeNames(ctx context.Context, c *client, _ []string) (names []string) {
	table, _ := c.runtimes(ctx)
	for _, runtime := range table {
		if !runtime.Retired {
			names = append(names, runtime.Name)
		}
	}
	return names
}
