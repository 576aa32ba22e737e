// Package kustomize is a Kustomize component that declares where Rouse's kinds name other objects.
package kustomize

import _ "embed"

// References is the component's transformer configuration.
//
//go:embed references.yaml
var References string
