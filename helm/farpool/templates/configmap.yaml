{{- $name := include "farpool.name" . }}
{{- $host := include "farpool.host" . }}
{{- $join := list }}
{{- range until (int .Values.nodes) }}
  {{- $join = append $join (printf "https://%s-%d.%s-nodes.%s.svc:%d" $name . $name $.Release.Namespace (int $.Values.port)) }}
{{- end }}
{{- $defaults := dict "zone" "${MACHINE}" "certificate-name" (list $name (trimSuffix ".svc" $host) $host (printf "%s.cluster.local" $host)) }}
{{- $settings := mergeOverwrite $defaults .Values.settings (include "farpool.settings" . | fromYaml) (dict "join" $join) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "farpool.labels" . | nindent 4 }}
data:
  node.yml: |
    {{- dict "farpool" $settings | toYaml | nindent 4 }}
