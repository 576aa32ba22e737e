package deploy

import "embed"

// Base is this folder as a Kustomize base, with the components s3 and nats inside it.
//
//go:embed kustomization.yaml crds/*.yaml platform/*.yaml s3/*.yaml nats/*.yaml
var Base embed.FS

// UserRoles adds Rouse's kinds to the roles view, edit and admin, on a cluster and on one machine.
//
//go:embed platform/user-rbac.yaml
var UserRoles []byte
