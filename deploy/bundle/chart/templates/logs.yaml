# Ships the listed namespaces' pod logs from every node. It has no access to the Kubernetes API.
apiVersion: v1
kind: ConfigMap
metadata:
  name: fleetwatch-logs
  namespace: "@SHIPPER_NAMESPACE@"
  labels: {@LABELS@}
data:
  config.yaml: |
    receivers:
      filelog:
        include: [@LOG_GLOBS@]
        # Its complaints about sending would add to what it must send.
        exclude: ["/var/log/pods/@SHIPPER_NAMESPACE@_fleetwatch-logs-*/*/*.log"]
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
          log_record: ['@LOG_IS_UNLISTED@']
      resource:
        attributes:
          - {key: customer, value: "@CLUSTER@", action: upsert}
          - {key: k8s.node.name, value: "${env:NODE}", action: upsert}
    exporters:
      otlphttp:
        endpoint: "@INGEST_URL@"
        headers: {Authorization: "Bearer ${env:TOKEN}"}
        retry_on_failure: {enabled: true, max_elapsed_time: 0}
        sending_queue: {storage: file_storage, queue_size: 20000, block_on_overflow: true}
    extensions:
      file_storage:
        directory: /queue
        compaction: {on_rebound: true, directory: /queue}
    service:
      extensions: [file_storage]
      # Its own metrics would be the only listening port.
      telemetry: {metrics: {level: none}}
      pipelines:
        logs:
          receivers: [filelog]
          processors: [memory_limiter, filter, resource]
          exporters: [otlphttp]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: fleetwatch-logs
  namespace: "@SHIPPER_NAMESPACE@"
  labels: {@LABELS@}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: fleetwatch-logs}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 25%}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetwatch-logs, app.kubernetes.io/part-of: fleetwatch-shippers}
      annotations: {fleetwatch/revision: "@REVISION@"}
    spec:
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      # A node that is tainted as faulty is the one whose logs matter.
      tolerations: [{operator: Exists}]
      # Root owns the log files.
      securityContext: {runAsUser: 0, runAsGroup: 0, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: collector
          image: "@COLLECTOR_IMAGE@"
          args: [--config=/config/config.yaml]
          env:
            - name: TOKEN
              valueFrom: {secretKeyRef: {name: fleetwatch-token, key: token}}
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 512Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: pods, mountPath: /var/log/pods, readOnly: true}
            - {name: queue, mountPath: /queue}
      volumes:
        - {name: config, configMap: {name: fleetwatch-logs}}
        - {name: pods, hostPath: {path: /var/log/pods}}
        - {name: queue, hostPath: {path: /var/lib/fleetwatch-logs, type: DirectoryOrCreate}}
