{{- if not .Values.existingSecret }}
{{- $name := include "farpool.name" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "farpool.labels" . | nindent 4 }}
  annotations:
    # The volumes outlive an uninstall, and only these tokens open them.
    helm.sh/resource-policy: keep
data:
{{- with lookup "v1" "Secret" .Release.Namespace $name }}
  {{- toYaml .data | nindent 2 }}
{{- else }}
  {{- $authority := genCA "Farpool authority" 36500 }}
  {{- /* A token ends with the SHA-256 of the certificate, which is how its holder knows the nodes. */}}
  {{- $fingerprint := regexReplaceAll "-----[A-Z ]+-----|\\s" $authority.Cert "" | b64dec | sha256sum }}
  tls.crt: {{ $authority.Cert | b64enc }}
  tls.key: {{ $authority.Key | b64enc }}
  admin-token: {{ printf "fp_%s.%s" (randAlphaNum 40) $fingerprint | b64enc }}
  join-token: {{ printf "fp_%s.%s" (randAlphaNum 40) $fingerprint | b64enc }}
{{- end }}
{{- end }}
