package deploy

import "embed"

// Base is this folder as a Kustomize base, with the component s3 inside it.
//
//go:embed kustomization.yaml crds/*.yaml platform/*.yaml s3/*.yaml
var Base embed.FS
