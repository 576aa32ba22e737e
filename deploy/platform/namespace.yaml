# Knative's name, so that its settings and the tools that read them stay where they are.
apiVersion: v1
kind: Namespace
metadata:
  name: knative-serving
