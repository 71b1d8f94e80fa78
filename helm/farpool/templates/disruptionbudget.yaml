apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "farpool.name" . }}
  labels: {{- include "farpool.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "farpool.selector" . | nindent 6 }}
