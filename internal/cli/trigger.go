package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	sourcesv1 "rouse.dev/rouse/api/sources/v1"
)

// A triggerKind is all that the commands know of one kind of trigger. Knative's have only the first two fields, since kn edits them.
type triggerKind struct {
	schema.GroupVersionKind
	// source says in one cell where the events come from.
	source func(*triggerSpec) string

	word    string // after `rouse trigger`
	aliases []string
	short   string
	example string // flags for create
	change  string // flags for update
	fields  []triggerField
	// complete, if not nil, gives a new trigger the defaults that depend on the server.
	complete func(context.Context, *client, *unstructured.Unstructured) error
	// columns are Kubeless's, after the name and the namespace.
	columns []string
	cells   func(*triggerSpec) []string
}

var (
	brokerTriggers = &triggerKind{GroupVersionKind: eventingv1.GroupVersion.WithKind("Trigger"), source: func(s *triggerSpec) string { return "broker/" + s.Broker }}
	pingSources    = &triggerKind{GroupVersionKind: sourcesv1.GroupVersion.WithKind("PingSource"), source: func(s *triggerSpec) string { return s.Schedule }}

	triggerKinds = []*triggerKind{httpTriggers, cronTriggers, kafkaTriggers, natsTriggers, kinesisTriggers, brokerTriggers, pingSources}

	// A Broker is no trigger, but is waited for, described and deleted like one.
	brokers = &triggerKind{GroupVersionKind: eventingv1.GroupVersion.WithKind("Broker")}

	triggersAndBrokers = append([]*triggerKind{brokers}, triggerKinds...)
)

func newTrigger() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:   "trigger",
		Short: "Have requests, schedules and messages call functions",
		Example: `  rouse trigger cronjob create nightly --function report --schedule '0 3 * * *'
  rouse trigger list`,
	}, newTriggerList(), httpTriggers.command(), cronTriggers.command(), kafkaTriggers.command(),
		natsTriggers.command(newNATSPublish()), kinesisTriggers.command(newKinesisCreateStream(), newKinesisPublish()))
}

// command returns the group of a kind: the verbs that every kind has, and its own.
func (k *triggerKind) command(own ...*cobra.Command) *cobra.Command {
	return withVerbs(&cobra.Command{Use: k.word, Aliases: k.aliases, Short: k.short, Example: k.exampleOf("create orders " + k.example)},
		append(own, k.newCreate(), k.newUpdate(), k.newList(), deleteByName(&cobra.Command{
			Use:     "delete NAME...",
			Short:   "Delete " + k.Kind + "s",
			Example: k.exampleOf("delete orders"),
		}, k.GroupVersionKind, k.resource(), strings.TrimSpace))...)
}

func (k *triggerKind) exampleOf(line string) string { return "  rouse trigger " + k.word + " " + line }

// singular is the kind as kubectl and dead letters write it.
func (k *triggerKind) singular() string { return strings.ToLower(k.Kind) }
func (k *triggerKind) resource() string { return k.singular() + "s" }

func (k *triggerKind) groupResource() schema.GroupVersionResource {
	return k.GroupVersion().WithResource(k.resource())
}

// triggerKindOf returns nil for a kind that is no trigger.
func triggerKindOf(kind schema.GroupVersionKind) *triggerKind {
	if at := slices.IndexFunc(triggerKinds, func(k *triggerKind) bool { return k.GroupVersionKind == kind }); at >= 0 {
		return triggerKinds[at]
	}
	return nil
}

// kindCalled takes a kind as these commands or kubectl write it, and returns nil for one that is neither a trigger nor Broker.
func kindCalled(word string) *triggerKind {
	for _, k := range triggersAndBrokers {
		if word != "" && slices.Contains([]string{k.word, k.singular(), k.resource(), k.singular() + "." + k.Group}, strings.ToLower(word)) {
			return k
		}
	}
	return nil
}

func cutKind(argument string) (k *triggerKind, name string, err error) {
	word, name, _ := strings.Cut(argument, "/")
	if k = kindCalled(word); k == nil || name == "" {
		return nil, "", fmt.Errorf("%q names no trigger or broker; write KIND/NAME as `rouse trigger list` does, broker/NAME, or the bare name of a service or function", argument)
	}
	return k, name, nil
}

func (c *client) trigger(ctx context.Context, k *triggerKind, name string) (*unstructured.Unstructured, error) {
	obj, err := c.triggerAPI(k, c.namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("there is no %s/%s in namespace %s; %s shows the triggers that exist", k.singular(), name, c.namespace, c.suggest(c.namespace, "trigger", "list"))
	}
	return obj, err
}

func (c *client) triggerAPI(k *triggerKind, namespace string) dynamic.ResourceInterface {
	return c.objects.Resource(k.groupResource()).Namespace(namespace)
}
