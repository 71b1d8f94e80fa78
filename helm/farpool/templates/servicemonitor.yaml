{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "farpool.name" . }}
  labels: {{- merge (include "farpool.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "farpool.selector" . | nindent 6 }}
  endpoints:
    - port: rest
      path: /actuator/prometheus
      scheme: https
      interval: {{ .Values.serviceMonitor.interval }}
      authorization:
        credentials:
          name: {{ include "farpool.metricsSecret" . }}
          key: token
      tlsConfig:
        ca:
          secret:
            name: {{ include "farpool.secret" . }}
            key: tls.crt
{{- end }}
