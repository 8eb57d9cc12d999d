# Prints each node's kernel log, which the log shipper then reads like any pod's. fleetwatch knows it for the
# kernel's by this namespace and container name.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: dmesg
  namespace: dmesg-logging
  labels: {@LABELS@}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: fleetwatch-dmesg}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 25%}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetwatch-dmesg}
    spec:
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 1
      containers:
        - name: dmesg
          image: "@DMESG_IMAGE@"
          # A quiet kernel prints nothing, so the heartbeat is what shows that its lines would still arrive.
          command:
            - sh
            - -c
            - |
              stdbuf --output=L dmesg --follow &
              while sleep 1 && kill -0 $!; do echo 'fleetwatch: kernel log heartbeat'; sleep 59; done
              exit 1
          resources: {requests: {cpu: 5m, memory: 16Mi}, limits: {memory: 64Mi}}
          # Only a privileged container is given /dev/kmsg.
          securityContext: {privileged: true, readOnlyRootFilesystem: true}
