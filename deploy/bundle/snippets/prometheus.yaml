# Prometheus: add to prometheus.yml
# This sends all that Prometheus scrapes. Put the token in the file named below.
remote_write:
  - url: "@INGEST_URL@/api/v1/write"
    authorization:
      credentials_file: /etc/fleetwatch/token
# In Kubernetes, unless you scrape the GPU exporter already.
scrape_configs:
  - job_name: gpu-metrics
    kubernetes_sd_configs: [{role: pod}]
    relabel_configs:
      - {action: keep, source_labels: [__meta_kubernetes_pod_container_image], regex: .*(dcgm|device-metrics)-exporter.*}
      - {source_labels: [__meta_kubernetes_pod_node_name], target_label: kubernetes_node}
