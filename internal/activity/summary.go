package activity

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/apistatus"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/pool"
)

// deploying is the state of a service that has no revision to run yet.
const deploying pool.State = "deploying"

// states has the one that matters most last. A service takes the last that any of its revisions has.
var states = []pool.State{deploying, pool.State(backend.Cold), pool.State(backend.Prepared), pool.State(backend.Frozen), pool.Starting, pool.Running, pool.Failing}

// These bound a summary's message, in bytes.
const messageStart, messageEnd = 100, 260

// A Summary is a service, or a function in its Service's place.
type Summary struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Created   time.Time `json:"created"`
	URL       string    `json:"url,omitempty"`
	// State is failing also while an earlier revision serves. Message then says why.
	State   pool.State `json:"state"`
	Message string     `json:"message,omitempty"`

	Instances int `json:"instances,omitempty"`
	// These are of the last two seconds. P95 is that of the slowest revision, in seconds.
	Rate   float32 `json:"rate,omitempty"`
	Errors float32 `json:"errors,omitempty"`
	P95    float32 `json:"p95,omitempty"`

	// Build is nil unless it is a function.
	Build *Build `json:"build,omitempty"`
}

// A Build is that of a function's present source.
type Build struct {
	Runtime string `json:"runtime"`
	// Version is the toolchain's, in the last that succeeded.
	Version string `json:"version,omitempty"`
	// State is building, failed or built.
	State   string    `json:"state"`
	Message string    `json:"message,omitempty"`
	Time    time.Time `json:"time,omitzero"`
}

func summarize(object *metav1.ObjectMeta, status *servingv1.Status, url string) *Summary {
	s := &Summary{Namespace: object.Namespace, Name: object.Name, Created: object.CreationTimestamp.Time, URL: url, State: deploying}
	if ready := status.Condition(servingv1.ConditionReady); ready.Status == corev1.ConditionFalse {
		s.State, s.Message = pool.Failing, brief(cmp.Or(ready.Message, ready.Reason))
	}
	return s
}

func ofService(service *servingv1.Service) *Summary {
	return summarize(&service.ObjectMeta, &service.Status.Status, service.Status.URL)
}

func ofFunction(fn *functions.Function) *Summary {
	s, built := summarize(&fn.ObjectMeta, &fn.Status.Status, fn.Status.URL), fn.Status.Condition(functions.ConditionBuilt)
	s.Build = &Build{Runtime: fn.Spec.Runtime, State: "building", Message: brief(built.Message), Time: built.LastTransitionTime.Time}
	switch built.Status {
	case corev1.ConditionTrue:
		s.Build.State = "built"
	case corev1.ConditionFalse:
		s.Build.State = "failed"
	}
	if fn.Status.Build != nil {
		s.Build.Version = fn.Status.Build.Version
	}
	return s
}

// brief makes one line of a message. Of a long one it keeps the start, and the end of the output that it quotes.
func brief(message string) string {
	line := strings.Join(strings.Fields(message), " ")
	if len(line) > messageStart+messageEnd {
		return strings.ToValidUTF8(line[:messageStart]+" … "+line[len(line)-messageEnd:], "")
	}
	return line
}

// include adds one of the service's revisions.
func (s *Summary) include(now pool.Snapshot) {
	s.Instances, s.Rate, s.Errors, s.P95 = s.Instances+now.Ready, s.Rate+now.Latest.Rate, s.Errors+now.Latest.Errors, max(s.P95, now.Latest.P95)
	if now.Config.Reachable && slices.Index(states, now.State) > slices.Index(states, s.State) {
		if s.State = now.State; now.Failure != nil {
			s.Message = brief(now.Failure.Message)
		}
	}
}

// find returns nil if there is neither a Function nor a Service.
func (s Routes) find(ctx context.Context, key client.ObjectKey) (*Summary, error) {
	if fn, err := loop.Find[functions.Function](ctx, s.Cache, key.Namespace, key.Name); err != nil {
		return nil, err
	} else if fn != nil {
		return ofFunction(fn), nil
	}
	service, err := loop.Find[servingv1.Service](ctx, s.Cache, key.Namespace, key.Name)
	if service == nil {
		return nil, err
	}
	return ofService(service), nil
}

func (s Routes) summaries(w http.ResponseWriter, r *http.Request) {
	var services servingv1.ServiceList
	var fns functions.FunctionList
	options := []client.ListOption{client.InNamespace(r.PathValue("namespace")), client.UnsafeDisableDeepCopy}
	if err := errors.Join(s.Cache.List(r.Context(), &services, options...), s.Cache.List(r.Context(), &fns, options...)); err != nil {
		apistatus.Write(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	byName := make(map[client.ObjectKey]*Summary, len(services.Items))
	for i := range services.Items {
		byName[client.ObjectKeyFromObject(&services.Items[i])] = ofService(&services.Items[i])
	}
	for i := range fns.Items {
		byName[client.ObjectKeyFromObject(&fns.Items[i])] = ofFunction(&fns.Items[i])
	}
	for key, p := range s.Pools.All() {
		if summary := byName[client.ObjectKey{Namespace: key.Namespace, Name: p.Config().Service}]; summary != nil {
			summary.include(p.Snapshot())
		}
	}
	rows := slices.AppendSeq([]*Summary{}, maps.Values(byName))
	slices.SortFunc(rows, func(a, b *Summary) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	reply(w, rows)
}
