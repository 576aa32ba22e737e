resources: [../../base]
namePrefix: staging-
