package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
)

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

	Secret     string `json:"secret"`
	TLSSecret  string `json:"tls-secret"`
	AuthSecret string `json:"basic-auth-secret"`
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

func viewsOf(list *unstructured.UnstructuredList) (views []*triggerView, err error) {
	for i := range list.Items {
		t, err := viewOf(&list.Items[i])
		if err != nil {
			return nil, err
		}
		views = append(views, t)
	}
	return views, nil
}

func triggerRows(views []*triggerView) [][]string {
	rows := [][]string{append([]string{"TRIGGER", "SOURCE", "TARGET"}, stateColumns...)}
	for _, t := range views {
		rows = append(rows, append([]string{t.String(), t.source(), t.Spec.target()}, t.stateCells()...))
	}
	return rows
}

var stateColumns = []string{"READY", "LAG", "LAST ERROR"}

// stateCells gives why a trigger is not ready in place of its last error.
func (t *triggerView) stateCells() []string {
	ready := readiness(&t.Status.Status, t.Generation)
	lag, trouble := strconv.FormatInt(t.Status.Lag, 10), t.lastError()
	if t.Kind == httpTriggers.Kind {
		lag = ""
	}
	if why := cmp.Or(ready.Message, ready.Reason); ready.Status != corev1.ConditionTrue && why != "" {
		trouble = why
	}
	return []string{string(ready.Status), lag, trouble}
}

// lastError comes with its age, since it outlasts its cause.
func (t *triggerView) lastError() string {
	if t.Status.LastError == "" || t.Status.LastErrorTime == nil {
		return t.Status.LastError
	}
	return age(t.Status.LastErrorTime.Time) + " ago: " + t.Status.LastError
}

func (t *triggerView) source() string {
	return cmp.Or(t.Status.URL, triggerKindOf(t.GroupVersionKind()).source(&t.Spec))
}

// destination is nil for Kubeless's kinds.
func (s *triggerSpec) destination() *eventingv1.Destination { return cmp.Or(s.Subscriber, s.Sink) }

func (s *triggerSpec) target() string {
	switch to := s.destination(); {
	case to != nil && to.Ref != nil:
		return strings.ToLower(to.Ref.Kind) + "/" + to.Ref.Name
	case to != nil:
		return to.URI
	case s.FunctionName != "":
		return "function/" + s.FunctionName
	}
	return selectorText(s.Selector)
}
