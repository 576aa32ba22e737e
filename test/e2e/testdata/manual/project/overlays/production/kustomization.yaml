resources: [../../base]
namePrefix: production-
