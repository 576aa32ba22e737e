//go:build linux

package main

import (
	"fmt"
	"strings"
)

const (
	// limits are on every container, and far from what it uses.
	limits    = "resources: {requests: {cpu: 250m, memory: 16Mi}, limits: {cpu: '2', memory: 512Mi}}"
	helloSpec = "containers: [{image: dev.local/hello, " + limits + "}]"
	napSpec   = "containers: [{image: dev.local/nap, " + limits + "}]"

	oneInstance = "autoscaling.knative.dev/min-scale: '1', autoscaling.knative.dev/max-scale: '1'"
	shortWindow = "autoscaling.knative.dev/window: 6s"
)

// manifest describes Services. The annotations and the spec are in YAML's flow style.
func manifest(annotations, spec string, names ...string) string {
	var text strings.Builder
	for _, name := range names {
		fmt.Fprintf(&text, "---\napiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: %s}\n"+
			"spec: {template: {metadata: {annotations: {%s}}, spec: {%s}}}\n", name, annotations, spec)
	}
	return text.String()
}

func hostOf(name string) string { return name + ".default.localhost" }
