resources: [../base]
namePrefix: preview-
commonLabels: {stage: preview}
patches:
- target: {name: kiosk}
  patch: '- {op: replace, path: /spec/template/spec/containers/0/env/1/value, value: Preview}'
