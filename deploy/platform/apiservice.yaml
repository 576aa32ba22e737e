# Logs, uploads and calls, behind the cluster's own authentication and RBAC. The controller writes the caBundle.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.rouse.dev
  labels:
    app.kubernetes.io/component: controller
spec:
  group: rouse.dev
  version: v1
  # Below the CRDs' 1000, so that a bare "functions" never means this group's.
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {namespace: knative-serving, name: rouse-controller, port: 443}
