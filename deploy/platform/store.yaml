apiVersion: apps/v1
kind: Deployment
metadata:
  name: rouse-store
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: store
spec:
  replicas: 1
  strategy:
    type: Recreate # the claim attaches to one node at a time
  selector:
    matchLabels:
      app.kubernetes.io/name: rouse
      app.kubernetes.io/component: store
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rouse
        app.kubernetes.io/component: store
    spec:
      enableServiceLinks: false
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash] # or a rollout can end with all new Pods on one node
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: rouse
            app.kubernetes.io/component: store
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      automountServiceAccountToken: false
      containers:
      - name: store
        image: dev.local/rouse:latest
        imagePullPolicy: IfNotPresent
        command: [/rouse-store]
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        resources:
          requests: {cpu: 20m, memory: 32Mi}
        ports:
        - {name: http, containerPort: 8080}
        readinessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 2
          timeoutSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        volumeMounts:
        - {name: data, mountPath: /var/lib/rouse}
        - {name: keys, mountPath: /etc/rouse, readOnly: true}
      volumes:
      - name: data
        persistentVolumeClaim: {claimName: rouse-store}
      - name: keys
        secret:
          secretName: rouse-keys # the controller creates it
          items:
          - {key: store, path: store}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rouse-store
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: store
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: rouse-store
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: store
spec:
  selector:
    app.kubernetes.io/name: rouse
    app.kubernetes.io/component: store
  ports:
  - {name: http, port: 80, targetPort: 8080}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rouse-store
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: store
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # so that a Pod that is never ready cannot block a drain
  selector:
    matchLabels:
      app.kubernetes.io/name: rouse
      app.kubernetes.io/component: store
