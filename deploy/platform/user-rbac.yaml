apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rouse-view
  labels:
    app.kubernetes.io/component: controller
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [serving.knative.dev]
  resources: [services, configurations, routes, revisions, domainmappings]
  verbs: [get, list, watch]
- apiGroups: [kubeless.io]
  resources: [functions, httptriggers, cronjobtriggers, kafkatriggers, natstriggers, kinesistriggers]
  verbs: [get, list, watch]
- apiGroups: [eventing.knative.dev]
  resources: [brokers, triggers]
  verbs: [get, list, watch]
- apiGroups: [sources.knative.dev]
  resources: [pingsources]
  verbs: [get, list, watch]
- apiGroups: [rouse.dev]
  resources: [services/log, services/activity, builds/log, functions/calls]
  verbs: [get]
- apiGroups: [rouse.dev]
  resources: [summaries, deliveries]
  verbs: [list]
- apiGroups: [rouse.dev]
  resources: [deadletters]
  verbs: [get, list]
---
# Status is the controller's to write, and a ClusterDomainClaim is the cluster's to grant.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rouse-edit
  labels:
    app.kubernetes.io/component: controller
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [serving.knative.dev]
  resources: [services, configurations, routes, revisions, domainmappings]
  verbs: [create, update, patch, delete, deletecollection]
- apiGroups: [kubeless.io]
  resources: [functions, httptriggers, cronjobtriggers, kafkatriggers, natstriggers, kinesistriggers]
  verbs: [create, update, patch, delete, deletecollection]
- apiGroups: [eventing.knative.dev]
  resources: [brokers, triggers]
  verbs: [create, update, patch, delete, deletecollection]
- apiGroups: [sources.knative.dev]
  resources: [pingsources]
  verbs: [create, update, patch, delete, deletecollection]
- apiGroups: [rouse.dev]
  resources: [sources]
  verbs: [get, update]
- apiGroups: [rouse.dev]
  resources: [deadletters]
  verbs: [delete, deletecollection]
# A replay.
- apiGroups: [rouse.dev]
  resources: [deadletters/proxy]
  verbs: [create]
# A call may use any HTTP method.
- apiGroups: [rouse.dev]
  resources: [functions/proxy]
  verbs: ["*"]
---
# The runtimes belong to no namespace, so a RoleBinding could not grant them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rouse-runtimes
  labels:
    app.kubernetes.io/component: controller
rules:
- apiGroups: [rouse.dev]
  resources: [runtimes]
  verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rouse-runtimes
  labels:
    app.kubernetes.io/component: controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rouse-runtimes}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
