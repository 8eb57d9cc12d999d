# VMAgent: add to its spec
# This sends all that the agent scrapes. First, in its namespace:
#   kubectl create secret generic fleetwatch-token --from-literal=token=TOKEN
# Without the operator: -remoteWrite.url=@INGEST_URL@/api/v1/write -remoteWrite.bearerTokenFile=FILE
remoteWrite:
  - url: "@INGEST_URL@/api/v1/write"
    bearerTokenSecret: {name: fleetwatch-token, key: token}
# Unless you scrape the GPU exporter already.
inlineScrapeConfig: |
  - job_name: gpu-metrics
    kubernetes_sd_configs: [{role: pod}]
    relabel_configs:
      - {action: keep, source_labels: [__meta_kubernetes_pod_container_image], regex: .*(dcgm|device-metrics)-exporter.*}
      - {source_labels: [__meta_kubernetes_pod_node_name], target_label: kubernetes_node}
