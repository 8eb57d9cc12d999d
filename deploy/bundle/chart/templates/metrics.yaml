{{- if .Values.metrics.enabled }}
{{- $namespaces := concat (include "fleetwatch.namespaces" . | fromJsonArray) .Values.exporterNamespaces | uniq | toJson }}
{{- $exporter := ternary "dcgm-exporter" "device-metrics-exporter" (eq .Values.gpuVendor "nvidia") }}
# Scrapes what the listed namespaces' ServiceMonitors and PodMonitors name, and the GPU exporter.
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAgent
metadata: {{ include "fleetwatch.metadata" (list . "fleetwatch" .Release.Namespace) }}
spec:
  podMetadata:
    labels: {app.kubernetes.io/part-of: fleetwatch-shippers}
    annotations: {{ include "fleetwatch.checksum" (list . "") }}
  useStrictSecurity: true
  imagePullSecrets: {{ include "fleetwatch.pullSecrets" . }}
  externalLabels: {customer: {{ quote .Values.cluster }}}
  selectAllByDefault: false
  {{- range list "service" "pod" }}
  {{ . }}ScrapeSelector: {}
  {{ . }}ScrapeNamespaceSelector:
    matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ $namespaces }}}]
  {{ . }}ScrapeRelabelTemplate:
    # A host's name need not be its node's. Other targets, such as kube-state-metrics, are not about the node they run on.
    - source_labels: [__meta_kubernetes_pod_name, __meta_kubernetes_pod_node_name]
      regex: .*(?:node-exporter|{{ $exporter }}).*;(.+)
      target_label: kubernetes_node
  {{- end }}
  {{- if .Values.metrics.gpuJob }}
  inlineScrapeConfig: |
    - job_name: gpu-metrics
      scrape_interval: {{ .Values.metrics.gpuScrapeInterval }}
      kubernetes_sd_configs:
        - role: pod
          namespaces: {names: {{ $namespaces }}}
      relabel_configs:
        - action: keep
          source_labels: [__meta_kubernetes_pod_container_image, __meta_kubernetes_pod_phase]
          regex: .*{{ $exporter }}.*;Running
        - action: drop
          source_labels: [__meta_kubernetes_pod_container_init]
          regex: "true"
        # A container that declares no port serves on the exporter's usual one.
        - source_labels: [__address__, __meta_kubernetes_pod_container_port_number]
          regex: (.+);
          replacement: $1:{{ ternary 9400 5000 (eq .Values.gpuVendor "nvidia") }}
          target_label: __address__
        - source_labels: [__meta_kubernetes_pod_node_name]
          target_label: kubernetes_node
  {{- end }}
  remoteWrite:
    - url: "{{ include "fleetwatch.ingestUrl" . }}/api/v1/write"
      bearerTokenSecret: {name: fleetwatch-token, key: token}
      {{- with .Values.proxy }}
      proxyURL: {{ quote . }}
      {{- end }}
      {{- if .Values.ca }}
      tlsConfig: {ca: {configMap: {name: fleetwatch-ca, key: ca.crt}}}
      {{- end }}
      inlineUrlRelabelConfig:
        # Without honorLabels, the exporter's own pod takes the place of the one that a series is about.
        - {if: '{exported_namespace!=""}', action: labeldrop, regex: pod|container}
        - {action: labelmap, regex: exported_(namespace|pod|container|node)}
        - {action: labeldrop, regex: exported_(namespace|pod|container|node)}
        {{- $named := include "fleetwatch.namedNamespaces" . | fromJsonArray }}
        {{- if and $named (not .Values.metrics.allPodNames) }}
        {{- range list "namespace" "pod_namespace" "claim_namespace" "NamespaceName" }}
        {{- $isUnlisted := printf `%s!~"|%s"` . (join "|" $named) }}
        # A GPU's readings leave without the names of its user. Other series about that namespace stay.
        - if: '{__name__=~"DCGM_.*|(amd_)?(gpu|pcie)_.*",{{ $isUnlisted }}}'
          action: labeldrop
          regex: (?i)(pod_?)?(namespace|pod|container)(_?name|_uid)?|job_(id|user|partition)|dra_claim_.*
        - {if: '{job!="apiserver",{{ $isUnlisted }}}', action: drop}
        {{- end }}
        {{- end }}
  extraArgs:
    # vmagent drops its oldest data at this size, which must come before the volume is full.
    remoteWrite.maxDiskUsagePerURL: {{ mul .Values.metrics.queueGiB 920 1024 1024 | quote }}
    # kube-state-metrics of a large cluster is over the default of 16 MiB.
    promscrape.maxScrapeSize: 256MiB
  statefulMode: true
  statefulStorage:
    {{- if .Values.storage.persistent }}
    volumeClaimTemplate:
      metadata: {labels: {{ pick (include "fleetwatch.labels" . | fromJson) "app.kubernetes.io/managed-by" | toJson }}}
      spec:
        {{- with .Values.storage.class }}
        storageClassName: {{ quote . }}
        {{- end }}
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ int .Values.metrics.queueGiB }}Gi}}
    {{- else }}
    emptyDir: {}
    {{- end }}
  tolerations: [{key: nvidia.com/gpu, operator: Exists}, {key: amd.com/gpu, operator: Exists}]
  resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 4Gi}}
{{- range .Values.metrics.isolatedExporters }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{ include "fleetwatch.metadata" (list $ (printf "fleetwatch-%s" .name) .namespace) }}
spec:
  podSelector: {{ toJson .podSelector }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote $.Release.Namespace }}}}
          podSelector: {matchLabels: {app.kubernetes.io/name: vmagent}}
{{- end }}
{{- end }}
