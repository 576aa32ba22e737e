apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: kiosk}
spec:
  template:
    spec:
      containers:
      - name: web
        env:
        - {name: TARGET, value: Live}
        resources:
          limits: {memory: 128Mi}
