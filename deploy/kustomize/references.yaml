# Every entry names its kind. Kustomize drops one that is broader than an entry it has for the same path.
nameReference:
- kind: ConfigMap
  version: v1
  fieldSpecs:
  - {group: serving.knative.dev, kind: Service, path: spec/template/spec/containers/env/valueFrom/configMapKeyRef/name}
  - {group: serving.knative.dev, kind: Service, path: spec/template/spec/containers/envFrom/configMapRef/name}
  - {group: serving.knative.dev, kind: Service, path: spec/template/spec/initContainers/env/valueFrom/configMapKeyRef/name}
  - {group: serving.knative.dev, kind: Service, path: spec/template/spec/initContainers/envFrom/configMapRef/name}
  - {group: serving.knative.dev, kind: Service, path: spec/template/spec/volumes/configMap/name}
  - {group: serving.knative.dev, kind: Service, path: spec/template/spec/volumes/projected/sources/configMap/name}
  - {group: serving.knative.dev, kind: Configuration, path: spec/template/spec/containers/env/valueFrom/configMapKeyRef/name}
  - {group: serving.knative.dev, kind: Configuration, path: spec/template/spec/containers/envFrom/configMapRef/name}
  - {group: serving.knative.dev, kind: Configuration, path: spec/template/spec/initContainers/env/valueFrom/configMapKeyRef/name}
  - {group: serving.knative.dev, kind: Configuration, path: spec/template/spec/initContainers/envFrom/configMapRef/name}
  - {group: serving.knative.dev, kind: Configuration, path: spec/template/spec/volumes/configMap/name}
  - {group: serving.knative.dev, kind: Configuration, path: spec/template/spec/volumes/projected/sources/configMap/name}
  - {group: serving.knative.dev, kind: Revision, path: spec/containers/env/valueFrom/configMapKeyRef/name}
  - {group: serving.knative.dev, kind: Revision, path: spec/containers/envFrom/configMapRef/name}
  - {group: serving.knative.dev, kind: Revision, path: spec/initContainers/env/valueFrom/configMapKeyRef/name}
  - {group: serving.knative.dev, kind: Revision, path: spec/initContainers/envFrom/configMapRef/name}
  - {group: serving.knative.dev, kind: Revision, path: spec/volumes/configMap/name}
  - {group: serving.knative.dev, kind: Revision, path: spec/volumes/projected/sources/configMap/name}
- kind: Secret
  version: v1
  fieldSpecs:
  - {group: serving.knative.dev, kind: Service, path: spec/template/spec/containers/env/valueFrom/secretKeyRef/name}
  - {group: serving.knative.dev, kind: Service, path: spec/template/spec/containers/envFrom/secretRef/name}
  - {group: serving.knative.dev, kind: Service, path: spec/template/spec/initContainers/env/valueFrom/secretKeyRef/name}
  - {group: serving.knative.dev, kind: Service, path: spec/template/spec/initContainers/envFrom/secretRef/name}
  - {group: serving.knative.dev, kind: Service, path: spec/template/spec/volumes/secret/secretName}
  - {group: serving.knative.dev, kind: Service, path: spec/template/spec/volumes/projected/sources/secret/name}
  - {group: serving.knative.dev, kind: Service, path: spec/template/spec/imagePullSecrets/name}
  - {group: serving.knative.dev, kind: Configuration, path: spec/template/spec/containers/env/valueFrom/secretKeyRef/name}
  - {group: serving.knative.dev, kind: Configuration, path: spec/template/spec/containers/envFrom/secretRef/name}
  - {group: serving.knative.dev, kind: Configuration, path: spec/template/spec/initContainers/env/valueFrom/secretKeyRef/name}
  - {group: serving.knative.dev, kind: Configuration, path: spec/template/spec/initContainers/envFrom/secretRef/name}
  - {group: serving.knative.dev, kind: Configuration, path: spec/template/spec/volumes/secret/secretName}
  - {group: serving.knative.dev, kind: Configuration, path: spec/template/spec/volumes/projected/sources/secret/name}
  - {group: serving.knative.dev, kind: Configuration, path: spec/template/spec/imagePullSecrets/name}
  - {group: serving.knative.dev, kind: Revision, path: spec/containers/env/valueFrom/secretKeyRef/name}
  - {group: serving.knative.dev, kind: Revision, path: spec/containers/envFrom/secretRef/name}
  - {group: serving.knative.dev, kind: Revision, path: spec/initContainers/env/valueFrom/secretKeyRef/name}
  - {group: serving.knative.dev, kind: Revision, path: spec/initContainers/envFrom/secretRef/name}
  - {group: serving.knative.dev, kind: Revision, path: spec/volumes/secret/secretName}
  - {group: serving.knative.dev, kind: Revision, path: spec/volumes/projected/sources/secret/name}
  - {group: serving.knative.dev, kind: Revision, path: spec/imagePullSecrets/name}
  - {group: serving.knative.dev, kind: DomainMapping, path: spec/tls/secretName}
  - {group: kubeless.io, kind: HTTPTrigger, path: spec/tls-secret}
  - {group: kubeless.io, kind: HTTPTrigger, path: spec/basic-auth-secret}
  - {group: kubeless.io, kind: KafkaTrigger, path: spec/secret}
  - {group: kubeless.io, kind: NATSTrigger, path: spec/secret}
  - {group: kubeless.io, kind: KinesisTrigger, path: spec/secret}
- kind: PersistentVolumeClaim
  version: v1
  fieldSpecs:
  - {group: serving.knative.dev, kind: Service, path: spec/template/spec/volumes/persistentVolumeClaim/claimName}
  - {group: serving.knative.dev, kind: Configuration, path: spec/template/spec/volumes/persistentVolumeClaim/claimName}
  - {group: serving.knative.dev, kind: Revision, path: spec/volumes/persistentVolumeClaim/claimName}
- kind: ServiceAccount
  version: v1
  fieldSpecs:
  - {group: serving.knative.dev, kind: Service, path: spec/template/spec/serviceAccountName}
  - {group: serving.knative.dev, kind: Configuration, path: spec/template/spec/serviceAccountName}
  - {group: serving.knative.dev, kind: Revision, path: spec/serviceAccountName}
- kind: Service
  group: serving.knative.dev
  fieldSpecs:
  - {group: serving.knative.dev, kind: DomainMapping, path: spec/ref/name}
  - {group: eventing.knative.dev, kind: Trigger, path: spec/subscriber/ref/name}
  - {group: sources.knative.dev, kind: PingSource, path: spec/sink/ref/name}
  - {group: eventing.knative.dev, kind: Broker, path: spec/delivery/deadLetterSink/ref/name}
  - {group: eventing.knative.dev, kind: Trigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: CronJobTrigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: KafkaTrigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: NATSTrigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: KinesisTrigger, path: spec/delivery/deadLetterSink/ref/name}
  # A Service makes a Configuration of its own name.
  - {group: serving.knative.dev, kind: Route, path: spec/traffic/configurationName}
- kind: Route
  group: serving.knative.dev
  fieldSpecs:
  - {group: serving.knative.dev, kind: DomainMapping, path: spec/ref/name}
  - {group: eventing.knative.dev, kind: Trigger, path: spec/subscriber/ref/name}
  - {group: sources.knative.dev, kind: PingSource, path: spec/sink/ref/name}
  - {group: eventing.knative.dev, kind: Broker, path: spec/delivery/deadLetterSink/ref/name}
  - {group: eventing.knative.dev, kind: Trigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: CronJobTrigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: KafkaTrigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: NATSTrigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: KinesisTrigger, path: spec/delivery/deadLetterSink/ref/name}
- kind: Configuration
  group: serving.knative.dev
  fieldSpecs:
  - {group: serving.knative.dev, kind: Route, path: spec/traffic/configurationName}
- kind: Revision
  group: serving.knative.dev
  fieldSpecs:
  - {group: serving.knative.dev, kind: Route, path: spec/traffic/revisionName}
  - {group: serving.knative.dev, kind: Service, path: spec/traffic/revisionName}
- kind: Function
  group: kubeless.io
  fieldSpecs:
  - {group: kubeless.io, kind: HTTPTrigger, path: spec/function-name}
  - {group: kubeless.io, kind: CronJobTrigger, path: spec/function-name}
  - {group: kubeless.io, kind: KinesisTrigger, path: spec/function-name}
  - {group: eventing.knative.dev, kind: Trigger, path: spec/subscriber/ref/name}
  - {group: sources.knative.dev, kind: PingSource, path: spec/sink/ref/name}
  - {group: eventing.knative.dev, kind: Broker, path: spec/delivery/deadLetterSink/ref/name}
  - {group: eventing.knative.dev, kind: Trigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: CronJobTrigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: KafkaTrigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: NATSTrigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: KinesisTrigger, path: spec/delivery/deadLetterSink/ref/name}
- kind: Broker
  group: eventing.knative.dev
  fieldSpecs:
  - {group: eventing.knative.dev, kind: Trigger, path: spec/broker}
  - {group: eventing.knative.dev, kind: Trigger, path: spec/subscriber/ref/name}
  - {group: sources.knative.dev, kind: PingSource, path: spec/sink/ref/name}
  - {group: eventing.knative.dev, kind: Broker, path: spec/delivery/deadLetterSink/ref/name}
  - {group: eventing.knative.dev, kind: Trigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: CronJobTrigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: KafkaTrigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: NATSTrigger, path: spec/delivery/deadLetterSink/ref/name}
  - {group: kubeless.io, kind: KinesisTrigger, path: spec/delivery/deadLetterSink/ref/name}

namespace:
- {group: serving.knative.dev, kind: DomainMapping, path: spec/ref/namespace}
