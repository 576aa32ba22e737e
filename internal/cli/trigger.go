package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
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
	brokerKind     = eventingv1.GroupVersion.WithKind("Broker")
	brokerTriggers = &triggerKind{GroupVersionKind: eventingv1.GroupVersion.WithKind("Trigger"), source: func(s *triggerSpec) string { return "broker/" + s.Broker }}
	pingSources    = &triggerKind{GroupVersionKind: sourcesv1.GroupVersion.WithKind("PingSource"), source: func(s *triggerSpec) string { return s.Schedule }}

	triggerKinds = []*triggerKind{httpTriggers, cronTriggers, kafkaTriggers, natsTriggers, kinesisTriggers, brokerTriggers, pingSources}
)

func newTrigger() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:   "trigger",
		Short: "Have requests, schedules and messages call functions",
		Example: `  rouse trigger cronjob create nightly --function report --schedule '0 3 * * *'
  rouse trigger list`,
	}, newTriggerList(), newTriggerHTTP(), newTriggerCron(), newTriggerKafka(), newTriggerNATS(), newTriggerKinesis())
}

// command returns the group of a kind: the verbs that every kind has, and its own.
func (k *triggerKind) command(own ...*cobra.Command) *cobra.Command {
	return withVerbs(&cobra.Command{Use: k.word, Short: k.short, Example: k.exampleOf("create NAME " + k.example)},
		append(own, k.newCreate(), k.newUpdate(), k.newList(), deleteByName(&cobra.Command{
			Use:     "delete NAME...",
			Short:   "Delete " + k.Kind + "s",
			Example: k.exampleOf("delete NAME"),
		}, k.GroupVersionKind, k.resource(), strings.TrimSpace))...)
}

func (k *triggerKind) exampleOf(line string) string { return "  rouse trigger " + k.word + " " + line }

// singular is the kind as kubectl and dead letters write it.
func (k *triggerKind) singular() string { return strings.ToLower(k.Kind) }
func (k *triggerKind) resource() string { return k.singular() + "s" }

// triggerKindOf returns nil for a kind that is no trigger.
func triggerKindOf(kind schema.GroupVersionKind) *triggerKind {
	if at := slices.IndexFunc(triggerKinds, func(k *triggerKind) bool { return k.GroupVersionKind == kind }); at >= 0 {
		return triggerKinds[at]
	}
	return nil
}

func (c *client) triggerAPI(k *triggerKind, namespace string) dynamic.ResourceInterface {
	return c.objects.Resource(k.GroupVersion().WithResource(k.resource())).Namespace(namespace)
}

// A triggerView holds what the commands show of a trigger of any kind, or of a Broker.
type triggerView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              triggerSpec `json:"spec"`
	Status            struct {
		eventingv1.DeliveryStatus `json:",inline"`
		URL                       string `json:"url"`
	} `json:"status"`
}

type triggerSpec struct {
	FunctionName string                  `json:"function-name"`
	Selector     metav1.LabelSelector    `json:"functionSelector"`
	Subscriber   *eventingv1.Destination `json:"subscriber"`
	Sink         *eventingv1.Destination `json:"sink"`

	Host     string `json:"host-name"`
	Path     string `json:"path"`
	Schedule string `json:"schedule"`
	Topic    string `json:"topic"`
	Region   string `json:"aws-region"`
	Stream   string `json:"stream"`
	Shard    string `json:"shard"`
	Broker   string `json:"broker"`
}

func viewOf(obj *unstructured.Unstructured) (*triggerView, error) {
	var t triggerView
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &t); err != nil {
		return nil, fmt.Errorf("%s %s cannot be read (%w); repair it with `rouse apply`", obj.GetKind(), obj.GetName(), err)
	}
	return &t, nil
}

// String is KIND/NAME, as in a dead letter.
func (t *triggerView) String() string { return strings.ToLower(t.Kind) + "/" + t.Name }
