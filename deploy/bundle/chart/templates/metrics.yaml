# Scrapes what the listed namespaces' ServiceMonitors and PodMonitors name, and the GPU exporter.
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAgent
metadata:
  name: fleetwatch
  namespace: "@SHIPPER_NAMESPACE@"
  labels: {@LABELS@}
spec:
  podMetadata:
    labels: {app.kubernetes.io/part-of: fleetwatch-shippers}
    annotations: {fleetwatch/revision: "@REVISION@"}
  useStrictSecurity: true
  externalLabels: {customer: "@CLUSTER@"}
  selectAllByDefault: false
  serviceScrapeSelector: {}
  serviceScrapeNamespaceSelector:
    matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [@NAMESPACE_LIST@]}]
  podScrapeSelector: {}
  podScrapeNamespaceSelector:
    matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [@NAMESPACE_LIST@]}]
  inlineScrapeConfig: |
    - job_name: gpu-metrics
      scrape_interval: @GPU_SCRAPE_INTERVAL@
      kubernetes_sd_configs:
        - role: pod
          namespaces: {names: [@NAMESPACE_LIST@]}
      relabel_configs:
        - action: keep
          source_labels: [__meta_kubernetes_pod_container_image, __meta_kubernetes_pod_phase]
          regex: .*@GPU_EXPORTER@.*;Running
        - action: drop
          source_labels: [__meta_kubernetes_pod_container_init]
          regex: "true"
        # A container that declares no port serves on the exporter's usual one.
        - source_labels: [__address__, __meta_kubernetes_pod_container_port_number]
          regex: (.+);
          replacement: $1:@GPU_PORT@
          target_label: __address__
        - source_labels: [__meta_kubernetes_pod_node_name]
          target_label: kubernetes_node
  remoteWrite:
    - url: "@INGEST_URL@/api/v1/write"
      bearerTokenSecret: {name: fleetwatch-token, key: token}
      inlineUrlRelabelConfig:
        # The exporter's own ServiceMonitor would ship each GPU a second time.
        - action: drop
          if: '{__name__=~"@GPU_COPIES@",job!="gpu-metrics"}'
  extraArgs:
    remoteWrite.maxDiskUsagePerURL: "@METRICS_QUEUE_BYTES@"
    # kube-state-metrics of a large cluster is over the default of 16 MiB.
    promscrape.maxScrapeSize: 256MiB
  statefulMode: true
  statefulStorage: @METRICS_STORAGE@
  tolerations: [{key: nvidia.com/gpu, operator: Exists}, {key: amd.com/gpu, operator: Exists}]
  resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 4Gi}}
