// Package activity serves what services are doing at this moment, which no object holds, to the dashboard and to
// `rouse describe`. Authentication is left to the caller.
//
//	GET /apis/rouse.dev/v1/[namespaces/NS/]summaries                       []Summary
//	GET /apis/rouse.dev/v1/[namespaces/NS/]deliveries                      []Deliveries
//	GET /apis/rouse.dev/v1/namespaces/NS/services/NAME/activity?after=MS   Activity
package activity

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"rouse.dev/rouse/internal/apistatus"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/scale"
)

const (
	// AllSummaries and AllDeliveries are the routes that are in no namespace.
	AllSummaries, AllDeliveries = "/apis/rouse.dev/v1/summaries", "/apis/rouse.dev/v1/deliveries"

	namespace = "/apis/rouse.dev/v1/namespaces/{namespace}"
)

// Routes are those of one server.
type Routes struct {
	// Cache has the Services and Functions.
	Cache  client.Reader
	Pools  *pool.Set
	Engine *delivery.Engine
}

// Register adds the routes to mux.
func (s Routes) Register(mux *http.ServeMux) {
	mux.HandleFunc("GET "+AllSummaries, s.summaries)
	mux.HandleFunc("GET "+namespace+"/summaries", s.summaries)
	mux.HandleFunc("GET "+AllDeliveries, s.deliveries)
	mux.HandleFunc("GET "+namespace+"/deliveries", s.deliveries)
	mux.HandleFunc("GET "+namespace+"/services/{name}/activity", s.activity)
}

// An Activity is that of one service or function.
type Activity struct {
	// Now is the server's time in Unix milliseconds, as a viewer's clock may differ.
	Now       int64      `json:"now"`
	Summary   Summary    `json:"summary"`
	Revisions []Revision `json:"revisions"`
}

// A Revision is one whose images are pinned, and so that can have instances.
type Revision struct {
	Name  string     `json:"name"`
	State pool.State `json:"state"`
	// Routed says that a Route names it.
	Routed bool `json:"routed"`
	// Ready and Desired count instances. Active and Queued count requests.
	Ready   int `json:"ready"`
	Desired int `json:"desired"`
	Active  int `json:"active"`
	Queued  int `json:"queued"`
	// Requests and Errors count since the server started.
	Requests uint64 `json:"requests"`
	Errors   uint64 `json:"errors"`
	// Memory is in bytes, and 0 if it is not known.
	Memory int64 `json:"memory,omitempty"`
	// Target is what each instance should have of Metric, unless the revision scales on neither concurrency nor rate.
	Metric scale.Metric `json:"metric,omitempty"`
	Target float64      `json:"target,omitempty"`
	// Why explains Desired. The lists have the oldest first.
	Why     string        `json:"why"`
	Changes []pool.Change `json:"changes,omitempty"`
	Samples []pool.Sample `json:"samples,omitempty"`
}

func (s Routes) activity(w http.ResponseWriter, r *http.Request) {
	after, err := strconv.ParseInt(r.URL.Query().Get("after"), 10, 64)
	if err != nil && r.URL.Query().Has("after") {
		apistatus.Write(w, http.StatusBadRequest, "after must be a time in Unix milliseconds")
		return
	}
	key := client.ObjectKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
	summary, err := s.find(r.Context(), key)
	if err != nil {
		apistatus.Write(w, http.StatusServiceUnavailable, err.Error())
		return
	} else if summary == nil {
		apistatus.Write(w, http.StatusNotFound, "there is no service or function "+strconv.Quote(key.Name)+" in namespace "+strconv.Quote(key.Namespace))
		return
	}
	answer := Activity{Now: time.Now().UnixMilli(), Revisions: []Revision{}}
	after = max(after, answer.Now-pool.HistorySpan.Milliseconds())
	for _, p := range s.Pools.All() {
		if p.Key().Namespace == key.Namespace && p.Config().Service == key.Name {
			now := p.Snapshot()
			summary.include(now)
			answer.Revisions = append(answer.Revisions, describe(p, now, time.UnixMilli(after)))
		}
	}
	slices.SortFunc(answer.Revisions, func(a, b Revision) int { return strings.Compare(a.Name, b.Name) })
	answer.Summary = *summary
	reply(w, answer)
}

func describe(p *pool.Pool, now pool.Snapshot, after time.Time) Revision {
	story := p.Story(after)
	revision := Revision{
		Name: p.Key().Name, State: now.State, Routed: now.Config.Reachable, Ready: now.Ready, Desired: now.Desired, Active: now.Running, Queued: now.Queued,
		Memory: now.Memory, Why: story.Why, Changes: story.Changes, Samples: story.Samples,
	}
	for status, timings := range p.Totals().Traffic.Statuses {
		revision.Requests += timings.Whole.Count()
		if status.IsError() {
			revision.Errors += timings.Whole.Count()
		}
	}
	switch rules := now.Config.Scale; {
	case !rules.HPA.On():
		revision.Metric, revision.Target = rules.Metric, rules.Target
	case rules.HPA.Targets.RPS > 0:
		revision.Metric, revision.Target = scale.RPS, rules.HPA.Targets.RPS
	case rules.HPA.Targets.Concurrency > 0:
		revision.Metric, revision.Target = scale.Concurrency, rules.HPA.Targets.Concurrency
	}
	if now.NoRoom || now.Unplaced != nil {
		revision.Why += " There is no room for all of them."
	}
	return revision
}

func reply(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}
