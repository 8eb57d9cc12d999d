{{- define "fleetwatch.labels" -}}
{{ merge (dict) .Values.installer.labels (dict "app.kubernetes.io/managed-by" .Release.Service "app.kubernetes.io/part-of" .Chart.Name) | toJson }}
{{- end }}

{{/* Takes the root, a name and a namespace, which is empty for an object of the whole cluster. */}}
{{- define "fleetwatch.metadata" -}}
{name: {{ index . 1 }}, {{ with index . 2 }}namespace: {{ quote . }}, {{ end }}labels: {{ include "fleetwatch.labels" (first .) }}}
{{- end }}

{{/* Takes the root and a pod's configuration. A change to that, the CA or a secret restarts the pod. */}}
{{- define "fleetwatch.checksum" -}}
{fleetwatch/checksum: {{ list (last .) (first .).Values.ca (first .).Values.installer.secretsChecksum | toJson | sha256sum | quote }}}
{{- end }}

{{- define "fleetwatch.ingestUrl" -}}
{{ .Values.ingestUrl | trimSuffix "/" }}
{{- end }}

{{- define "fleetwatch.hasController" -}}
{{ if or (eq .Values.nodeHealthMode "remediate") .Values.remediator.releaseNodes }}true{{ end }}
{{- end }}

{{/* Admission policies keep the agent and the controller to their own fields. Without them neither may write. */}}
{{- define "fleetwatch.hasAdmissionPolicies" -}}
{{ if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end }}
{{- end }}

{{/* A JSON list. It is never empty, which would mean "all" to the Collector, vmagent and the agent. */}}
{{- define "fleetwatch.namespaces" -}}
{{ $own := list .Release.Namespace -}}
{{ if include "fleetwatch.hasController" . }}{{ $own = append $own .Values.remediator.namespace }}{{ end -}}
{{ concat .Values.namespaces $own | uniq | toJson }}
{{- end }}

{{/* A JSON list of those whose pods may be named. It is empty if all may. */}}
{{- define "fleetwatch.namedNamespaces" -}}
{{ $all := concat (include "fleetwatch.namespaces" . | fromJsonArray) .Values.workloadNamespaces .Values.exporterNamespaces | uniq -}}
{{ ternary (list) $all (has "*" $all) | toJson }}
{{- end }}

{{/* Takes the root and a program's name. */}}
{{- define "fleetwatch.ownImage" -}}
{{ $root := first . -}}
{{ with $root.Values.images.repository }}{{ trimSuffix "/" . }}/{{ end }}{{ last . }}:{{ $root.Values.images.tag | default $root.Chart.AppVersion }}
{{- end }}

{{- define "fleetwatch.collectorImage" -}}
{{ .Values.images.collector | default (printf "%s/otel/opentelemetry-collector-k8s:0.160.0" (.Values.images.mirror | default "docker.io" | trimSuffix "/")) }}
{{- end }}

{{- define "fleetwatch.pullSecrets" -}}
[{{ range $at, $name := .Values.images.pullSecrets }}{{ if $at }}, {{ end }}{name: {{ quote $name }}}{{ end }}]
{{- end }}

{{/* The variables that the agent and the controller both get, as a JSON object. */}}
{{- define "fleetwatch.settings" -}}
{{ $all := dict "INGEST_URL" (include "fleetwatch.ingestUrl" .) "GPU_VENDOR" .Values.gpuVendor "CONDITION_PREFIX" "trainy.ai" -}}
{{ range $name, $value := .Values.settings }}{{ $_ := set $all $name (ternary $value (toJson $value) (kindIs "string" $value)) }}{{ end -}}
{{ with .Values.proxy }}{{ $_ := set $all "HTTPS_PROXY" . }}{{ $_ := set $all "HTTP_PROXY" . }}{{ end -}}
{{ if .Values.ca }}{{ $_ := set $all "CA_FILE" "/ca/ca.crt" }}{{ end -}}
{{ toJson $all }}
{{- end }}

{{/* Takes the root, a name and a namespace. */}}
{{- define "fleetwatch.ca" -}}
{{ with (first .).Values.ca }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ include "fleetwatch.metadata" $ }}
data: {ca.crt: {{ toJson . }}}
{{ end -}}
{{- end }}
