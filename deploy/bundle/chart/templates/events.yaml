{{- define "fleetwatch.eventsConfig" -}}
{{ $namespaces := include "fleetwatch.namespaces" . | fromJsonArray -}}
{{ with .Values.eventNamespaces }}{{ $namespaces = append . $.Release.Namespace | uniq }}{{ end -}}
receivers:
  k8sobjects:
    # Covers the time that it was down. fleetwatch stores a repeated event once.
    include_initial_state: true
    objects:
      - {name: events, mode: watch, exclude_watch_type: [DELETED], namespaces: {{ toJson $namespaces }}}
      - {name: events, mode: watch, exclude_watch_type: [DELETED], field_selector: involvedObject.kind=Node}
processors:
  memory_limiter: {check_interval: 1s, limit_mib: 400}
  filter:
    error_mode: propagate
    logs:
      log_record:
        - 'body["object"]["involvedObject"]["kind"] != "Node" and {{ include "fleetwatch.isUnlisted" (list `body["object"]["metadata"]["namespace"]` $namespaces) }}'
  resource:
    attributes:
      - {key: customer, value: {{ quote .Values.cluster }}, action: upsert}
{{ include "fleetwatch.collectorOutput" . }}
{{ include "fleetwatch.collectorService" "k8sobjects" }}
{{- end }}

{{- if .Values.events.enabled }}
{{- $metadata := include "fleetwatch.metadata" (list . "fleetwatch-events" .Release.Namespace) }}
{{- $clusterWide := include "fleetwatch.metadata" (list . "fleetwatch-events" "") }}
{{- $config := include "fleetwatch.eventsConfig" . }}
# Ships the listed namespaces' events, and all events about nodes.
apiVersion: v1
kind: ServiceAccount
metadata: {{ $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ $clusterWide }}
rules:
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ $clusterWide }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetwatch-events}
subjects: [{kind: ServiceAccount, name: fleetwatch-events, namespace: {{ quote .Release.Namespace }}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {{ $metadata }}
data:
  config.yaml: |
    {{- $config | nindent 4 }}
{{- if .Values.storage.persistent }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{ $metadata }}
spec:
  {{- with .Values.storage.class }}
  storageClassName: {{ quote . }}
  {{- end }}
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ $metadata }}
spec:
  replicas: 1
  # Only one process can hold the queue.
  strategy: {type: Recreate}
  selector: {matchLabels: {app.kubernetes.io/name: fleetwatch-events}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetwatch-events, app.kubernetes.io/part-of: fleetwatch-shippers}
      annotations: {{ include "fleetwatch.checksum" (list . $config) }}
    spec:
      serviceAccountName: fleetwatch-events
      imagePullSecrets: {{ include "fleetwatch.pullSecrets" . }}
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}, {key: amd.com/gpu, operator: Exists}]
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        {{- include "fleetwatch.collectorContainer" . | nindent 8 }}
      volumes:
        - {name: config, configMap: {name: fleetwatch-events}}
        - {name: queue, {{ ternary "persistentVolumeClaim: {claimName: fleetwatch-events}" "emptyDir: {}" .Values.storage.persistent }}}
        {{- if .Values.ca }}
        - {name: ca, configMap: {name: fleetwatch-ca}}
        {{- end }}
{{- end }}
