# Clients start here, and then go to the nodes themselves.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "farpool.name" . }}
  labels: {{- include "farpool.labels" . | nindent 4 }}
spec:
  selector: {{- include "farpool.selector" . | nindent 4 }}
  ports:
    - {name: rest, port: {{ .Values.port }}, targetPort: rest, appProtocol: https}
---
# Nodes find one another here, which they must do before any is ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "farpool.name" . }}-nodes
  labels:
    {{- include "farpool.labels" . | nindent 4 }}
    app.kubernetes.io/component: node
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "farpool.selector" . | nindent 4 }}
  ports:
    - {name: rest, port: {{ .Values.port }}, targetPort: rest, appProtocol: https}
