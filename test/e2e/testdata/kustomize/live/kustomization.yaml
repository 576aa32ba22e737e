resources: [../base]
patches:
- path: sizing.yaml
