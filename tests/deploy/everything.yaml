# Values that switch on every feature but the external Redis.
layout: split
image: {repository: "registry.example.com:5000/team/menshen", tag: "1.2"}
imagePullSecrets: [registry]
existingSecrets: [platforms]
env: {NO_PROXY: localhost}
config:
  repos: ["ssh://git@git.example.com/team/shop.git"]
roles:
  ingress:
    autoscaling: {enabled: true}
  worker:
    existingSecrets: [model]
    autoscaling: {enabled: true, queueDepth: 100}
queueMetric: {matchLabels: {job: menshen-metrics}}
disruptionBudget: {maxUnavailable: 25%}
extraVolumes: [{name: ssh, secret: {secretName: ssh}}]
extraVolumeMounts: [{name: ssh, mountPath: /etc/git-ssh, readOnly: true}]
serviceAccountName: default
podLabels: {team: platform}
podAnnotations: {example.com/owner: platform}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: spot, operator: Exists}]
ingress: {enabled: true, className: traefik, host: menshen.example.com, tlsSecret: menshen-tls}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
networkPolicy:
  ingressFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: traefik}}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  egress: [{ports: [{port: 443}, {port: 22}]}]
redis:
  storage: {className: fast}
