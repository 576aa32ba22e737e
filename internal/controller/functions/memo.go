package functions

import (
	"cmp"
	"encoding/json"
	"runtime"

	corev1 "k8s.io/api/core/v1"

	api "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/function"
)

// memoAnnotation is in the status of a Function on a cluster.
const memoAnnotation = "rouse.dev/built"

// A memo is what status.build leaves out of the last artifact. With it, any leader can run a
// function while the store is away.
type memo struct {
	Architecture string   `json:"architecture"`
	Command      []string `json:"command"`
	Warnings     []string `json:"warnings,omitempty"`
}

func readMemo(fn *api.Function) (m memo) {
	_ = json.Unmarshal([]byte(fn.Status.Annotations[memoAnnotation]), &m)
	return m
}

func writeMemo(fn *api.Function, architecture string, artifact *build.Artifact) {
	text, _ := json.Marshal(memo{architecture, artifact.Command, artifact.Warnings})
	if fn.Status.Annotations == nil {
		fn.Status.Annotations = map[string]string{}
	}
	fn.Status.Annotations[memoAnnotation] = string(text)
}

// remembered returns the function's last artifact if it is the request's, and otherwise nil.
func remembered(fn *api.Function, r *build.Request) *build.Artifact {
	last, m := fn.Status.Build, readMemo(fn)
	if last == nil || m.Command == nil || last.Artifact != r.Name() {
		return nil
	}
	return &build.Artifact{Name: last.Artifact, Source: last.Source, Version: last.Version, Command: m.Command, Warnings: m.Warnings}
}

// architecture is the one that a function asks for. Otherwise it keeps that of its last build, whoever
// leads, and begins with the controller's, for which there surely is a node.
func architecture(fn *api.Function) string {
	deployment, _ := function.Deployment(&fn.Spec)
	return cmp.Or(deployment.Spec.Template.Spec.NodeSelector[corev1.LabelArchStable], readMemo(fn).Architecture, runtime.GOARCH)
}
