// Package openapi holds the generated schemas of the core kinds, which k8s.io/api does not ship.
// To serve another kind, add its list type to the line below and run go generate.
package openapi

//go:generate go run generate.go ConfigMapList EventList NamespaceList PodList SecretList ServiceList ServiceAccountList RoleList RoleBindingList ClusterRoleList ClusterRoleBindingList TokenRequest TokenReview SelfSubjectReview SubjectAccessReview LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview
