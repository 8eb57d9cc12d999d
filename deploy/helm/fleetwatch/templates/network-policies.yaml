{{- $name := include "fleetwatch.name" . }}
{{- $policy := .Values.networkPolicy }}
{{- $all := include "fleetwatch.selector" . | fromYaml }}
{{- $writers := merge (dict "app.kubernetes.io/component" "writer") $all }}
{{- if $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "fleetwatch.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "fleetwatch.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  {{- /* An empty `from` would mean everyone. */}}
  {{- with $policy.metricsFrom }}
  ingress: [{from: {{ toJson . }}, ports: [{port: 8080}]}]
  {{- end }}
  {{- with $policy.egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to: [{podSelector: {matchLabels: {{ toJson $writers }}}}]
      ports: [{port: 8080}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
# Queries and rules read recent samples from the writers.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-writer
  labels: {{- include "fleetwatch.labels" . | nindent 4 }}
spec:
  podSelector: {matchLabels: {{ toJson $writers }}}
  ingress: [{from: [{podSelector: {matchLabels: {{ toJson $all }}}}], ports: [{port: 8080}]}]
---
# Open to all, since the gateway tells an unlisted sender what to ask for.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-ingest
  labels: {{- include "fleetwatch.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fleetwatch.selector" . | nindent 6 }}
      app.kubernetes.io/component: gateway
  ingress: [{ports: [{port: 4318}, {port: 4317}]}]
{{- with $policy.apiFrom }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-api
  labels: {{- include "fleetwatch.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fleetwatch.selector" $ | nindent 6 }}
      app.kubernetes.io/component: api
  ingress: [{from: {{ toJson . }}, ports: [{port: 8080}]}]
{{- end }}
{{- end }}
