# The release's namespace needs the label pod-security.kubernetes.io/enforce=privileged, and a Secret named
# fleetwatch-token with the cluster's ingest token under the key `token`.

# Required: the cluster's id, and fleetwatch's ingest port.
cluster: ""
ingestUrl: ""

# nvidia or amd
gpuVendor: nvidia

# The only namespaces whose pod logs, events, ServiceMonitors, pod names and process names leave, besides our own.
namespaces:
  [kube-system, monitoring, prometheus, kube-prometheus-stack, gpu-operator, nvidia-gpu-operator, kube-amd-gpu,
   network-operator, nvidia-network-operator]
# Of these, pod names, process names and resource use leave, and no logs or events. ["*"] is every namespace.
workloadNamespaces: []
# These are scraped like `namespaces`, and their pod names and process names leave, but no logs or events.
exporterNamespaces: []
# A list to use for events in place of `namespaces`.
eventNamespaces: []

# detect only reports faults. remediate also installs the controller, which cordons, drains and repairs nodes.
nodeHealthMode: detect

# The agent's and the controller's settings under their own names, such as {EXPECTED_GPUS: 8, DRAIN_POLICY: askApproval}.
settings: {}

agent:
  enabled: true
  # Turn it off while another program writes the same conditions. It needs Kubernetes 1.30.
  conditions: true
  kernelLogs: true

remediator:
  # The chart makes it. The controller can start pods there, so it holds nothing else.
  namespace: fleetwatch-remediator
  # A Secret there with REMEDIATION_TOKEN, PROVIDER_WEBHOOK_URL or PROVIDER_WEBHOOK_SECRET.
  secret: ""
  # With detect, keeps the controller until it has taken its taints off the nodes. Do that before you remove it.
  releaseNodes: false

# It needs the VictoriaMetrics operator: see operator-values.yaml beside this chart.
metrics:
  enabled: true
  # Turn it off if a ServiceMonitor in `namespaces` already scrapes the GPU exporter.
  gpuJob: true
  # dcgm-exporter collects every 30 s by default.
  gpuScrapeInterval: 30s
  queueGiB: 20
  # Lets metrics name the pods of every namespace, though not their processes.
  allPodNames: false
  # Exporters that a NetworkPolicy of yours isolates, as {namespace, name, podSelector}. Each gets one that admits vmagent.
  isolatedExporters: []

logs:
  enabled: true
  # For nodes whose runtime is Docker.
  docker: false

events:
  enabled: true

# For the queues of metrics and events. An empty class is the cluster's default one.
storage:
  persistent: true
  class: ""

images:
  # Where fleetwatch-agent and fleetwatch-remediator are, such as registry.example.com/fleetwatch.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  # Takes the place of the registry's host in the names of all other images.
  mirror: ""
  # Names of Secrets, in the release's namespace and the controller's.
  pullSecrets: []
  # Whole names, which `mirror` does not change.
  collector: ""
  curl: ""

# For the way to ingestUrl: a proxy's URL, and certificate authorities in PEM.
proxy: ""
ca: ""

# What install.sh sets.
installer:
  labels: {}
  secretsChecksum: ""
  question: ""
