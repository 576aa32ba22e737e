# The controller writes each caBundle. Naming the field here would make every upgrade wipe it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: rouse
  labels:
    app.kubernetes.io/component: controller
webhooks:
- name: default.rouse.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  timeoutSeconds: 10
  clientConfig:
    service: {namespace: knative-serving, name: rouse-controller, port: 443, path: /default}
  rules:
  - operations: [CREATE, UPDATE]
    apiGroups: [serving.knative.dev]
    apiVersions: ["*"]
    resources: [services, configurations, routes, revisions, domainmappings]
    scope: Namespaced
  - operations: [CREATE, UPDATE]
    apiGroups: [kubeless.io]
    apiVersions: ["*"]
    resources: [functions, httptriggers, cronjobtriggers, kafkatriggers, natstriggers, kinesistriggers]
    scope: Namespaced
  - operations: [CREATE, UPDATE]
    apiGroups: [eventing.knative.dev]
    apiVersions: ["*"]
    resources: [brokers, triggers]
    scope: Namespaced
  - operations: [CREATE, UPDATE]
    apiGroups: [sources.knative.dev]
    apiVersions: ["*"]
    resources: [pingsources]
    scope: Namespaced
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: rouse
  labels:
    app.kubernetes.io/component: controller
webhooks:
- name: validate.rouse.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  timeoutSeconds: 10
  clientConfig:
    service: {namespace: knative-serving, name: rouse-controller, port: 443, path: /validate}
  rules:
  - operations: [CREATE, UPDATE]
    apiGroups: [serving.knative.dev]
    apiVersions: ["*"]
    resources: [services, configurations, routes, revisions, domainmappings]
    scope: Namespaced
  - operations: [CREATE, UPDATE]
    apiGroups: [kubeless.io]
    apiVersions: ["*"]
    resources: [functions, httptriggers, cronjobtriggers, kafkatriggers, natstriggers, kinesistriggers]
    scope: Namespaced
  - operations: [CREATE, UPDATE]
    apiGroups: [eventing.knative.dev]
    apiVersions: ["*"]
    resources: [brokers, triggers]
    scope: Namespaced
  - operations: [CREATE, UPDATE]
    apiGroups: [sources.knative.dev]
    apiVersions: ["*"]
    resources: [pingsources]
    scope: Namespaced
# Settings must stay writable while the controller is down, as a change to them may be the repair.
- name: settings.rouse.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 5
  clientConfig:
    service: {namespace: knative-serving, name: rouse-controller, port: 443, path: /validate}
  rules:
  - operations: [CREATE, UPDATE]
    apiGroups: [""]
    apiVersions: [v1]
    resources: [configmaps]
    scope: Namespaced
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: knative-serving
  matchConditions:
  - name: settings
    expression: object.metadata.name.startsWith('config-')
