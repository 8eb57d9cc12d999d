apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vmagents.operator.victoriametrics.com
  annotations: {{ mergeOverwrite (dict "helm.sh/resource-policy" "keep" "meta.helm.sh/release-name" .Release.Name "meta.helm.sh/release-namespace" .Release.Namespace) .Values.crds.annotations | toJson }}
spec:
  group: operator.victoriametrics.com
  scope: Namespaced
  names: {kind: VMAgent, plural: vmagents}
  versions:
    - name: v1beta1
      served: true
      storage: true
      # The tests put the real one's beside the chart.
      schema: {openAPIV3Schema: {{ .Files.Get "schema.json" }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Values.fullnameOverride | default .Release.Name }}}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}, annotations: {{ toJson .Values.annotations }}}
    spec:
      imagePullSecrets: {{ toJson .Values.global.imagePullSecrets }}
      containers:
        - name: operator
          image: {{ with .Values.global.image.registry }}{{ . }}/{{ end }}victoriametrics/operator:v0.74.0
          env: {{ toJson .Values.env }}
