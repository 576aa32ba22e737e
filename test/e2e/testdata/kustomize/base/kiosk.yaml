apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: kiosk}
spec:
  template:
    spec:
      containers:
      - image: dev.local/app
        env:
        - {name: OPENS, value: "09:00"}
        - {name: TARGET, value: Base}
