# kube-prometheus-stack: add to the chart's values
# This sends all that Prometheus scrapes. First, in its namespace:
#   kubectl create secret generic fleetwatch-token --from-literal=token=TOKEN
prometheus:
  prometheusSpec:
    remoteWrite:
      - url: "@INGEST_URL@/api/v1/write"
        authorization:
          credentials: {name: fleetwatch-token, key: token}
    # The GPU Operator's ServiceMonitor is off, or lacks the label that this Prometheus selects. Leave this out if you scrape it already.
    additionalScrapeConfigs:
      - job_name: gpu-metrics
        kubernetes_sd_configs: [{role: pod}]
        relabel_configs:
          - {action: keep, source_labels: [__meta_kubernetes_pod_container_image], regex: .*(dcgm|device-metrics)-exporter.*}
          - {source_labels: [__meta_kubernetes_pod_node_name], target_label: kubernetes_node}
prometheus-node-exporter:
  prometheus:
    monitor:
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: kubernetes_node}
