{{- if not .Values.externalRedis.existingSecret }}
{{- $name := printf "%s-redis" (include "menshen.name" .) }}
{{- $redis := .Values.redis }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "menshen.labels" . | nindent 4 }}
spec:
  # Not headless: its address outlasts the pod, so no cached name points at a pod that has gone.
  selector: {{- include "menshen.redisSelector" . | nindent 4 }}
  ports:
    - {name: redis, port: {{ $redis.port }}, targetPort: redis}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "menshen.labels" . | nindent 4 }}
spec:
  serviceName: {{ $name }}
  replicas: 1
  selector:
    matchLabels: {{- include "menshen.redisSelector" . | nindent 6 }}
  template:
    metadata:
      # No version here, so that upgrading Menshen does not restart Redis.
      labels: {{- include "menshen.redisSelector" . | nindent 8 }}
    spec:
      {{- include "menshen.pod" (list . $redis) | nindent 6 }}
      containers:
        - name: redis
          {{- include "menshen.image" (list . $redis.image) | nindent 10 }}
          command: [valkey-server]
          args: [
            --bind, {{ quote .Values.listenAddress }}, --port, {{ quote $redis.port }},
            --requirepass, $(REDISCLI_AUTH),
            --dir, /data, --save, "", --appendonly, "yes", --appendfsync, always,
            --maxmemory, {{ $redis.maxMemory }}, --maxmemory-policy, noeviction]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {{- include "menshen.secretKey" (list . $redis.password) | nindent 18 }}
          ports:
            - {name: redis, containerPort: {{ $redis.port }}}
          # The port is open while the log loads, but PING fails until it has.
          livenessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 10
            failureThreshold: 6
          readinessProbe:
            exec:
              command: [valkey-cli, -h, {{ ternary "::1" "127.0.0.1" (contains ":" .Values.listenAddress) | quote }}, -p, {{ quote $redis.port }}, -e, ping]
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 5
          resources: {{- toYaml $redis.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $redis.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $redis.storage.size }}}
{{- end }}
