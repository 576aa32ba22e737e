apiVersion: v1
kind: ServiceAccount
metadata:
  name: rouse-controller
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rouse-controller
  labels:
    app.kubernetes.io/component: controller
rules:
- apiGroups: [serving.knative.dev]
  resources: [services, configurations, routes, revisions, domainmappings]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [serving.knative.dev]
  resources: [services/status, configurations/status, routes/status, revisions/status, domainmappings/status]
  verbs: [get, update, patch]
# Some clusters ask for this of whoever names an object as an owner.
- apiGroups: [serving.knative.dev]
  resources: [services/finalizers, configurations/finalizers, routes/finalizers, revisions/finalizers, domainmappings/finalizers]
  verbs: [update]
- apiGroups: [networking.internal.knative.dev]
  resources: [clusterdomainclaims]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [kubeless.io]
  resources: [functions, httptriggers, cronjobtriggers, kafkatriggers, natstriggers, kinesistriggers]
  verbs: [get, list, watch, update, patch]
- apiGroups: [eventing.knative.dev]
  resources: [brokers, triggers]
  verbs: [get, list, watch, update, patch]
- apiGroups: [sources.knative.dev]
  resources: [pingsources]
  verbs: [get, list, watch, update, patch]
- apiGroups: [kubeless.io]
  resources: [functions/status, httptriggers/status, cronjobtriggers/status, kafkatriggers/status, natstriggers/status, kinesistriggers/status]
  verbs: [get, update, patch]
- apiGroups: [eventing.knative.dev]
  resources: [brokers/status, triggers/status]
  verbs: [get, update, patch]
- apiGroups: [sources.knative.dev]
  resources: [pingsources/status]
  verbs: [get, update, patch]
- apiGroups: [kubeless.io]
  resources: [functions/finalizers]
  verbs: [update]
- apiGroups: [eventing.knative.dev]
  resources: [brokers/finalizers]
  verbs: [update]
# Some clusters ask for this of whoever gives an object an owner, and these go with their Function.
- apiGroups: [kubeless.io]
  resources: [httptriggers, cronjobtriggers, kinesistriggers]
  verbs: [delete]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, delete]
- apiGroups: [""]
  resources: [pods/log, serviceaccounts]
  verbs: [get]
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [""]
  resources: [secrets, configmaps, namespaces]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [list, create, patch]
- apiGroups: [metrics.k8s.io]
  resources: [pods]
  verbs: [get, list]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [rouse]
  verbs: [get, update, patch]
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1.rouse.dev]
  verbs: [get, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rouse-controller
  labels:
    app.kubernetes.io/component: controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rouse-controller}
subjects:
- {kind: ServiceAccount, namespace: knative-serving, name: rouse-controller}
---
# Reads the addresses of other projects' kinds, for a destination's ref. They offer that with Knative's label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rouse-addressable-resolver
  labels:
    app.kubernetes.io/component: controller
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {duck.knative.dev/addressable: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rouse-addressable-resolver
  labels:
    app.kubernetes.io/component: controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rouse-addressable-resolver}
subjects:
- {kind: ServiceAccount, namespace: knative-serving, name: rouse-controller}
---
# The same offer to other projects' sources, which may then send to Rouse's kinds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rouse-addressable
  labels:
    app.kubernetes.io/component: controller
    duck.knative.dev/addressable: "true"
rules:
- apiGroups: [serving.knative.dev]
  resources: [services, routes, domainmappings]
  verbs: [get, list, watch]
- apiGroups: [eventing.knative.dev]
  resources: [brokers]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rouse-controller
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: controller
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [create, update, patch, delete]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [cert-manager.io]
  resources: [certificates]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [acme.cert-manager.io]
  resources: [challenges]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rouse-controller
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rouse-controller}
subjects:
- {kind: ServiceAccount, namespace: knative-serving, name: rouse-controller}
