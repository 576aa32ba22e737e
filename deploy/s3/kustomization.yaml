# Keeps functions' code in a bucket, in place of a volume. The overlay that uses this component patches ROUSE_S3.
# The Secret rouse-s3 may hold AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- patch: |
    $patch: delete
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: rouse-store, namespace: knative-serving}
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: rouse-store, namespace: knative-serving}
    spec:
      replicas: 2
      strategy:
        type: RollingUpdate
        rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
      template:
        spec:
          containers:
          - name: store
            env:
            - {name: ROUSE_S3, value: "s3://BUCKET/PREFIX"}
            envFrom:
            - secretRef: {name: rouse-s3, optional: true}
          volumes:
          - name: data
            persistentVolumeClaim: null
            emptyDir: {}
