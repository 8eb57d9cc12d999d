{{- define "fleetwatch.logsConfig" -}}
{{ $namespaces := include "fleetwatch.namespaces" . | fromJsonArray -}}
receivers:
  filelog:
    # A namespace's name holds no underscore, so a glob cannot match a longer name.
    include:
      {{- range $namespaces }}
      - /var/log/pods/{{ . }}_*/*/*.log
      {{- end }}
    # Its complaints about sending would add to what it must send.
    exclude: ["/var/log/pods/{{ .Release.Namespace }}_fleetwatch-logs-*/*/*.log"]
    start_at: beginning
    poll_interval: 500ms
    storage: file_storage
    include_file_path: true
    include_file_record_offset: true
    retry_on_failure: {enabled: true, max_elapsed_time: 0}
    operators: [{type: container}]
processors:
  memory_limiter: {check_interval: 1s, limit_mib: 400}
  filter:
    error_mode: propagate
    logs:
      log_record: ['{{ include "fleetwatch.isUnlisted" (list `resource.attributes["k8s.namespace.name"]` $namespaces) }}']
  resource:
    attributes:
      - {key: customer, value: {{ quote .Values.cluster }}, action: upsert}
      - {key: k8s.node.name, value: "${env:NODE}", action: upsert}
{{ include "fleetwatch.collectorOutput" . }}
{{ include "fleetwatch.collectorService" "filelog" }}
{{- end }}

{{- if .Values.logs.enabled }}
{{- $metadata := include "fleetwatch.metadata" (list . "fleetwatch-logs" .Release.Namespace) }}
{{- $config := include "fleetwatch.logsConfig" . }}
# Ships the listed namespaces' pod logs from every node. It has no access to the Kubernetes API.
apiVersion: v1
kind: ConfigMap
metadata: {{ $metadata }}
data:
  config.yaml: |
    {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{ $metadata }}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: fleetwatch-logs}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 25%}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetwatch-logs, app.kubernetes.io/part-of: fleetwatch-shippers}
      annotations: {{ include "fleetwatch.checksum" (list . $config) }}
    spec:
      automountServiceAccountToken: false
      imagePullSecrets: {{ include "fleetwatch.pullSecrets" . }}
      nodeSelector: {kubernetes.io/os: linux}
      # A node that is tainted as faulty is the one whose logs matter.
      tolerations: [{operator: Exists}]
      # Root owns the log files.
      securityContext: {runAsUser: 0, runAsGroup: 0, seccompProfile: {type: RuntimeDefault}}
      containers:
        {{- include "fleetwatch.collectorContainer" . | nindent 8 }}
            - {name: pods, mountPath: /var/log/pods, readOnly: true}
            {{- if .Values.logs.docker }}
            # The files in /var/log/pods are links to here.
            - {name: docker, mountPath: /var/lib/docker/containers, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: fleetwatch-logs}}
        - {name: queue, hostPath: {path: /var/lib/fleetwatch-logs, type: DirectoryOrCreate}}
        - {name: pods, hostPath: {path: /var/log/pods}}
        {{- if .Values.logs.docker }}
        - {name: docker, hostPath: {path: /var/lib/docker/containers}}
        {{- end }}
        {{- if .Values.ca }}
        - {name: ca, configMap: {name: fleetwatch-ca}}
        {{- end }}
{{- end }}
