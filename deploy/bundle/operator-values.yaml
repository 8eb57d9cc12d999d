# Values for the chart victoria-metrics-operator 0.67.2.
# The operator is here to turn the cluster's ServiceMonitors and PodMonitors into vmagent's settings.
fullnameOverride: fleetwatch-operator
podLabels: {app.kubernetes.io/part-of: fleetwatch-shippers}
# A webhook would be an inbound port, and a dependency of the API server.
admissionWebhooks: {enabled: false}
# Templated, so that an upgrade of the release upgrades them.
crds: {plain: false}
operator:
  disable_prometheus_converter: false
  # A copy is deleted with its original, and uninstall can tell copies from objects that someone wrote.
  enable_converter_ownership: true
env:
  # Kubernetes 1.29 refuses the sleep hook that the operator would give vmagent.
  - {name: VM_ENABLE_DEFAULT_PRESTOP_HOOK, value: "false"}
  - {name: VM_ENABLEDPROMETHEUSCONVERTER_PROMETHEUSRULE, value: "false"}
  - {name: VM_ENABLEDPROMETHEUSCONVERTER_ALERTMANAGERCONFIG, value: "false"}
  - {name: VM_ENABLEDPROMETHEUSCONVERTER_PROBE, value: "false"}
  - {name: VM_ENABLEDPROMETHEUSCONVERTER_SCRAPECONFIG, value: "false"}
tolerations: [{key: nvidia.com/gpu, operator: Exists}, {key: amd.com/gpu, operator: Exists}]
resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 512Mi}}
