resources: [../base]
namePrefix: eu-
configMapGenerator:
- {name: locale, literals: [CURRENCY=EUR]}
secretGenerator:
- {name: till, literals: [PIN=0000]}
patches:
- patch: |
    apiVersion: serving.knative.dev/v1
    kind: Service
    metadata: {name: kiosk}
    spec:
      template:
        spec:
          containers:
          - envFrom:
            - configMapRef: {name: locale}
            - secretRef: {name: till}
