package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const groupVersion = "metrics.k8s.io/v1beta1"

type object = map[string]any

type pod struct {
	Metadata struct {
		Name      string            `json:"name"`
		Namespace string            `json:"namespace"`
		Labels    map[string]string `json:"labels,omitempty"`
	}
	Status struct {
		InitContainerStatuses, ContainerStatuses []struct {
			Name, ContainerID string
			State             struct{ Running *struct{} }
		}
	}
}

type api struct {
	meter     *meter
	client    *http.Client
	apiServer string
}

func (a *api) routes() http.Handler {
	const prefix = "GET /apis/" + groupVersion
	mux := http.NewServeMux()
	mux.HandleFunc(prefix, discovery)
	mux.HandleFunc(prefix+"/pods", a.list)
	mux.HandleFunc(prefix+"/namespaces/{namespace}/pods", a.list)
	mux.HandleFunc(prefix+"/namespaces/{namespace}/pods/{name}", a.get)
	return mux
}

// discovery offers no watch and no delete, so the controllers that clean up leave the resource alone.
func discovery(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, object{
		"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": groupVersion,
		"resources": []object{{"name": "pods", "singularName": "", "kind": "PodMetrics", "namespaced": true, "verbs": []string{"get", "list"}}},
	})
}

func (a *api) list(w http.ResponseWriter, r *http.Request) {
	var pods struct{ Items []pod }
	if !a.fetch(w, r, &pods) {
		return
	}
	items := []object{}
	for _, p := range pods.Items {
		if metrics := a.measure(p); metrics != nil {
			items = append(items, metrics)
		}
	}
	reply(w, http.StatusOK, object{"kind": "PodMetricsList", "apiVersion": groupVersion, "metadata": object{}, "items": items})
}

func (a *api) get(w http.ResponseWriter, r *http.Request) {
	var p pod
	if !a.fetch(w, r, &p) {
		return
	}
	if metrics := a.measure(p); metrics != nil {
		reply(w, http.StatusOK, metrics)
	} else {
		fail(w, http.StatusNotFound, "NotFound", fmt.Sprintf("pod %q has no metrics", p.Metadata.Name))
	}
}

// fetch decodes the Pods that r asks about into v. If it cannot, it answers r and reports false.
func (a *api) fetch(w http.ResponseWriter, r *http.Request, v any) bool {
	query := url.Values{
		"labelSelector": {r.FormValue("labelSelector")}, "fieldSelector": {r.FormValue("fieldSelector")},
		"resourceVersion": {"0"}, // spares etcd
	}
	resp, err := a.client.Get(a.apiServer + "/api/v1" + strings.TrimPrefix(r.URL.EscapedPath(), "/apis/"+groupVersion) + "?" + query.Encode())
	if err == nil {
		defer func() { _ = resp.Body.Close() }()
		if resp.StatusCode != http.StatusOK {
			w.Header().Set("Content-Type", resp.Header.Get("Content-Type"))
			w.WriteHeader(resp.StatusCode)
			_, _ = io.Copy(w, resp.Body)
			return false
		}
		err = json.NewDecoder(resp.Body).Decode(v)
	}
	if err != nil {
		fail(w, http.StatusServiceUnavailable, "ServiceUnavailable", err.Error())
	}
	return err == nil
}

// measure gives a Pod's PodMetrics, or nil unless it has running containers and figures for them all.
func (a *api) measure(p pod) object {
	var containers []object
	var latest reading
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if status.State.Running == nil {
			continue
		}
		_, id, _ := strings.Cut(status.ContainerID, "://")
		r, memory, ok := a.meter.usage(id)
		if !ok {
			return nil
		}
		latest = r
		containers = append(containers, object{
			"name":  status.Name,
			"usage": object{"cpu": fmt.Sprintf("%dn", r.nanocores), "memory": fmt.Sprintf("%dKi", memory>>10)},
		})
	}
	if containers == nil {
		return nil
	}
	return object{
		"kind": "PodMetrics", "apiVersion": groupVersion, "metadata": p.Metadata, "containers": containers,
		"timestamp": latest.at.UTC().Format(time.RFC3339), "window": latest.window.Round(time.Millisecond).String(),
	}
}

func fail(w http.ResponseWriter, code int, reason, message string) {
	reply(w, code, object{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": message})
}

func reply(w http.ResponseWriter, code int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}
