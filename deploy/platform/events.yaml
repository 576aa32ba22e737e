# The event storage: NATS JetStream. The number of servers is 3 or 1, in both places below, and cannot change later.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rouse-events
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: events
spec:
  replicas: 3
  serviceName: rouse-events-peers
  podManagementPolicy: Parallel # none is ready before it has met another
  selector:
    matchLabels:
      app.kubernetes.io/name: rouse
      app.kubernetes.io/component: events
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rouse
        app.kubernetes.io/component: events
    spec:
      enableServiceLinks: false
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: rouse
            app.kubernetes.io/component: events
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      automountServiceAccountToken: false
      containers:
      - name: events
        image: dev.local/rouse:latest
        imagePullPolicy: IfNotPresent
        command: [/rouse-events]
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        resources:
          requests: {cpu: 50m, memory: 64Mi}
        env:
        - {name: ROUSE_EVENT_REPLICAS, value: "3"}
        - name: POD_NAME
          valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}
        ports:
        - {name: nats, containerPort: 4222}
        - {name: routes, containerPort: 6222}
        - {name: health, containerPort: 9080}
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 2
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        volumeMounts:
        - {name: data, mountPath: /var/lib/rouse}
        - {name: keys, mountPath: /etc/rouse, readOnly: true}
      volumes:
      - name: keys
        secret:
          secretName: rouse-keys # the controller creates it
          items:
          - {key: events, path: events}
  # The server's defaults are written out, or an apply by another manager would conflict with them.
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      volumeMode: Filesystem
      resources:
        requests: {storage: 10Gi}
    status: {phase: Pending}
---
apiVersion: v1
kind: Service
metadata:
  name: rouse-events
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: events
spec:
  selector:
    app.kubernetes.io/name: rouse
    app.kubernetes.io/component: events
  ports:
  - {name: nats, port: 4222, targetPort: 4222}
---
apiVersion: v1
kind: Service
metadata:
  name: rouse-events-peers
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: events
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: rouse
    app.kubernetes.io/component: events
  ports:
  - {name: routes, port: 6222, targetPort: 6222}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rouse-events
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: events
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # so that a Pod that is never ready cannot block a drain
  selector:
    matchLabels:
      app.kubernetes.io/name: rouse
      app.kubernetes.io/component: events
