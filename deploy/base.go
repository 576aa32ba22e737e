package deploy

import "embed"

// Base is this folder as a Kustomize base, with the components s3 and nats inside it.
//
//go:embed kustomization.yaml crds/*.yaml platform/*.yaml s3/*.yaml nats/*.yaml
var Base embed.FS
