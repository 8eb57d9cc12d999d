{{- if or .Values.metrics.enabled .Values.logs.enabled .Values.events.enabled }}
# Nothing may connect to the shippers. vmagent would otherwise forward whatever a pod pushed to it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{ include "fleetwatch.metadata" (list . "fleetwatch-no-inbound" .Release.Namespace) }}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/part-of: fleetwatch-shippers}}
  policyTypes: [Ingress]
{{- end }}
