apiVersion: apps/v1
kind: Deployment
metadata:
  name: rouse-controller
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: controller
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: rouse
      app.kubernetes.io/component: controller
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
      labels:
        app.kubernetes.io/name: rouse
        app.kubernetes.io/component: controller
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
            app.kubernetes.io/component: controller
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      serviceAccountName: rouse-controller
      containers:
      - name: controller
        image: dev.local/rouse:latest
        imagePullPolicy: IfNotPresent
        command: [/rouse-controller]
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        resources:
          requests: {cpu: 100m, memory: 128Mi}
        env:
        - name: POD_NAME
          valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}
        - name: POD_IP
          valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}
        envFrom:
        - secretRef: {name: rouse-triggers, optional: true} # Kubeless's KAFKA_* and NATS_URL
        ports:
        - {name: https, containerPort: 9443} # webhooks and rouse.dev/v1
        - {name: link, containerPort: 9444} # gateways
        - {name: http, containerPort: 9080} # health, and sidecars' notices
        - {name: metrics, containerPort: 9090}
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 2
          timeoutSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        lifecycle:
          preStop:
            sleep: {seconds: 3} # the API server calls the webhooks until the Pod has left the Service
        volumeMounts:
        - {name: data, mountPath: /var/lib/rouse}
        - {name: triggers, mountPath: /etc/rouse/triggers, readOnly: true}
      volumes:
      - name: data
        emptyDir: {}
      - name: triggers # for the variables that name files
        secret: {secretName: rouse-triggers, optional: true}
---
apiVersion: v1
kind: Service
metadata:
  name: rouse-controller
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: controller
spec:
  selector:
    app.kubernetes.io/name: rouse
    app.kubernetes.io/component: controller
  ports:
  - {name: https, port: 443, targetPort: 9443}
  - {name: link, port: 9444, targetPort: 9444}
  - {name: http, port: 80, targetPort: 9080}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rouse-controller
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: controller
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # so that a Pod that is never ready cannot block a drain
  selector:
    matchLabels:
      app.kubernetes.io/name: rouse
      app.kubernetes.io/component: controller
