{{/* What the two Collectors' configurations share. */}}
{{- define "fleetwatch.collectorOutput" -}}
exporters:
  otlphttp:
    endpoint: {{ include "fleetwatch.ingestUrl" . | quote }}
    headers: {Authorization: "Bearer ${env:TOKEN}"}
    {{- with .Values.proxy }}
    proxy_url: {{ replace "$" "$$" . | quote }}
    {{- end }}
    {{- if .Values.ca }}
    tls: {ca_file: /ca/ca.crt}
    {{- end }}
    retry_on_failure: {enabled: true, max_elapsed_time: 0}
    sending_queue: {storage: file_storage, queue_size: 20000, block_on_overflow: true}
extensions:
  file_storage:
    directory: /queue
    # Without it a power cycle can corrupt the queue, and the Collector then never starts again.
    fsync: true
    compaction: {on_rebound: true, directory: /queue}
{{- end }}

{{/* Takes the receiver's name. */}}
{{- define "fleetwatch.collectorService" -}}
service:
  extensions: [file_storage]
  # Its own metrics would be the only listening port.
  telemetry: {metrics: {level: none}}
  pipelines:
    logs:
      receivers: [{{ . }}]
      processors: [memory_limiter, filter, resource]
      exporters: [otlphttp]
{{- end }}

{{/* It ends in the list of mounts, so that more can follow. */}}
{{- define "fleetwatch.collectorContainer" -}}
- name: collector
  image: {{ include "fleetwatch.collectorImage" . | quote }}
  args: [--config=/config/config.yaml]
  env:
    - {name: TOKEN, valueFrom: {secretKeyRef: {name: fleetwatch-token, key: token}}}
    - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
  resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 512Mi}}
  securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
  volumeMounts:
    - {name: config, mountPath: /config, readOnly: true}
    - {name: queue, mountPath: /queue}
    {{- if .Values.ca }}
    - {name: ca, mountPath: /ca, readOnly: true}
    {{- end }}
{{- end }}

{{/* Takes a field and a list of names. A missing field differs from every name, so its record is dropped too. */}}
{{- define "fleetwatch.isUnlisted" -}}
{{ range $at, $name := last . }}{{ if $at }} and {{ end }}{{ first $ }} != {{ quote $name }}{{ end }}
{{- end }}
