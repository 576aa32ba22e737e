# Install with `kubectl apply --server-side -k`, from an overlay that names the image. Do not `kubectl delete -k` it:
# that deletes the CRDs, and every Service and Function with them. `rouse install --uninstall` keeps those.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
- pairs:
    app.kubernetes.io/name: rouse
resources:
- crds/eventing.knative.dev_brokers.yaml
- crds/eventing.knative.dev_triggers.yaml
- crds/kubeless.io_cronjobtriggers.yaml
- crds/kubeless.io_functions.yaml
- crds/kubeless.io_httptriggers.yaml
- crds/kubeless.io_kafkatriggers.yaml
- crds/kubeless.io_kinesistriggers.yaml
- crds/kubeless.io_natstriggers.yaml
- crds/networking.internal.knative.dev_clusterdomainclaims.yaml
- crds/serving.knative.dev_configurations.yaml
- crds/serving.knative.dev_domainmappings.yaml
- crds/serving.knative.dev_revisions.yaml
- crds/serving.knative.dev_routes.yaml
- crds/serving.knative.dev_services.yaml
- crds/sources.knative.dev_pingsources.yaml
- platform/namespace.yaml
- platform/controller-rbac.yaml
- platform/user-rbac.yaml
- platform/controller.yaml
- platform/gateway.yaml
- platform/store.yaml
- platform/events.yaml
- platform/webhooks.yaml
- platform/apiservice.yaml
