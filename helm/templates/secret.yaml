{{- $secrets := list .Values.adminToken }}
{{- if not .Values.externalRedis.existingSecret }}{{ $secrets = append $secrets .Values.redis.password }}{{ end }}
{{- $keys := list }}
{{- range $secrets }}{{ if not .existingSecret }}{{ $keys = append $keys .key }}{{ end }}{{ end }}
{{- if $keys }}
{{- $name := printf "%s-generated" (include "menshen.name" .) }}
{{- /* An upgrade keeps what the cluster holds. */}}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "menshen.labels" . | nindent 4 }}
data:
  {{- range $keys }}
  {{ quote . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
