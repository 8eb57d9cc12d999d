# The chart runs fleetwatch's roles. Kafka, PostgreSQL and ClickHouse are yours to run. See docs/deploying.md.

image:
  # Required: where you pushed the image of deploy/Dockerfile.
  repository: ""
  # The default is the chart's appVersion. Pods roll only when it changes, so give each build its own.
  tag: ""
  # Where customers' clusters pull the agent and the controller from, under the same tag. The default is beside `repository`.
  clusterRepository: ""
  pullSecrets: []

# Required: how people reach the console, and how customers' clusters reach the gateways.
externalUrl: ""
ingestUrl: ""

# Secrets are named here, never held.
database:
  url: {name: fleetwatch, key: database-url}
clickhouse:
  url: {name: fleetwatch, key: clickhouse-url}
kafka:
  # Required: HOST:PORT, separated by commas.
  brokers: ""
  # Of topics that do not exist yet. It is the most writers, or triage replicas, that can share the work.
  partitions: 12
  tls: false
  # A Secret whose ca.crt is trusted in place of the system's authorities.
  caSecret: ""
  # With a user, SASL is on.
  user: ""
  password: {name: fleetwatch, key: kafka-password}
  saslMechanism: SCRAM-SHA-512

oidc:
  # With an issuer, single sign-on is on.
  issuer: ""
  clientId: ""
  clientSecret: {name: fleetwatch, key: oidc-client-secret}
  # Such as sre=operator
  roles: []

# More variables for every role, in a container's format. Each flag of `fleetwatch serve` has one.
env: []

# Each role also takes env, nodeSelector, tolerations and priorityClassName.
roles:
  gateway:
    replicas: 2
    resources: {requests: {cpu: "1", memory: 1Gi}, limits: {memory: 4Gi}}
  writer:
    replicas: 2
    resources: {requests: {cpu: 500m, memory: 2Gi}, limits: {memory: 6Gi}}
  triage:
    replicas: 2
    resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 2Gi}}
  alerting:
    replicas: 2
    resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 4Gi}}
  api:
    replicas: 2
    resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 8Gi}}

# Admission goes by the sender's address, so the load balancer must pass it on. One that forwards packets does with
# these defaults. One that proxies needs trustedProxies, and proxyProtocol unless it adds a header.
ingest:
  service:
    type: LoadBalancer
    annotations: {}
    loadBalancerClass: ""
    httpPort: 4318
    grpcPort: 4317
  # A kubernetes.io/tls Secret. Without one, the load balancer must end TLS.
  tlsSecret: ""
  trustedProxies: []
  proxyProtocol: false
  forwardedHeader: x-forwarded-for

# For the console and the API.
ingress:
  enabled: false
  className: ""
  annotations: {}
  tlsSecret: ""

networkPolicy:
  enabled: true
  # Who may reach the API: add your ingress controller and Grafana.
  apiFrom:
    - podSelector: {}
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress-nginx}}
  # Who may scrape every role.
  metricsFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  # Egress rules for the stores, receivers and the OpenID provider. DNS and the writers are added. With none, all egress is allowed.
  egress: []

monitoring:
  # A PodMonitor and a PrometheusRule, for the Prometheus operator.
  prometheusOperator: false
  # What your Prometheus selects them by.
  labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
