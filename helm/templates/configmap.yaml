apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "menshen.name" . }}
  labels: {{- include "menshen.labels" . | nindent 4 }}
data:
  menshen.toml: {{ toToml .Values.config | toJson }}
