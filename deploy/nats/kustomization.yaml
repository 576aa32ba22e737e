# Keeps events in an existing NATS cluster, in place of rouse-events. The overlay that uses this component patches
# ROUSE_NATS. The Secret rouse-nats may hold username and password, token, creds, ca.crt, tls.crt and tls.key.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {labelSelector: app.kubernetes.io/component=events}
  patch: |
    $patch: delete
    kind: Any
    metadata: {name: any}
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: rouse-controller, namespace: knative-serving}
    spec:
      template:
        spec:
          containers:
          - name: controller
            env:
            - {name: ROUSE_NATS, value: "nats://HOST:4222"}
