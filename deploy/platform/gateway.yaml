apiVersion: apps/v1
kind: Deployment
metadata:
  name: rouse-gateway
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: gateway
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: rouse
      app.kubernetes.io/component: gateway
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9080"}
      labels:
        app.kubernetes.io/name: rouse
        app.kubernetes.io/component: gateway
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
            app.kubernetes.io/component: gateway
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      automountServiceAccountToken: false
      # A stopping gateway finishes its requests, which may take 600 s. It needs no preStop hook, as it
      # serves until traffic has left it.
      terminationGracePeriodSeconds: 660
      containers:
      - name: gateway
        image: dev.local/rouse:latest
        imagePullPolicy: IfNotPresent
        command: [/rouse-gateway]
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        resources:
          requests: {cpu: 100m, memory: 64Mi}
        env:
        - name: POD_NAME
          valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}
        - name: POD_IP
          valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}
        ports:
        - {name: http, containerPort: 8080}
        - {name: https, containerPort: 8443}
        - {name: local, containerPort: 8081} # cluster-local hosts
        - {name: peers, containerPort: 9444}
        - {name: deliveries, containerPort: 9445}
        - {name: health, containerPort: 9080}
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 1
          timeoutSeconds: 3 # a gateway that is merely busy must stay in its Service
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        volumeMounts:
        - {name: keys, mountPath: /etc/rouse, readOnly: true}
      volumes:
      - name: keys
        secret:
          secretName: rouse-keys # the controller creates it
          items:
          - {key: link, path: link}
---
apiVersion: v1
kind: Service
metadata:
  name: rouse-gateway
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: gateway
spec:
  type: LoadBalancer
  selector:
    app.kubernetes.io/name: rouse
    app.kubernetes.io/component: gateway
  ports:
  - {name: http, port: 80, targetPort: 8080}
  - {name: https, port: 443, targetPort: 8443}
---
# The backend of Rouse's Ingresses and HTTPRoutes. A proxy chooses its protocol by port.
apiVersion: v1
kind: Service
metadata:
  name: rouse-proxied
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: gateway
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: rouse
    app.kubernetes.io/component: gateway
  ports:
  - {name: http, port: 80, targetPort: 8080}
  - {name: h2c, port: 81, targetPort: 8080, appProtocol: kubernetes.io/h2c}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rouse-gateway
  namespace: knative-serving
  labels:
    app.kubernetes.io/component: gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # so that a Pod that is never ready cannot block a drain
  selector:
    matchLabels:
      app.kubernetes.io/name: rouse
      app.kubernetes.io/component: gateway
