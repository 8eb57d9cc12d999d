# Nothing may connect to the shippers. vmagent would otherwise forward whatever a pod pushed to it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fleetwatch-no-inbound
  namespace: "@SHIPPER_NAMESPACE@"
  labels: {@LABELS@}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/part-of: fleetwatch-shippers}}
  policyTypes: [Ingress]
