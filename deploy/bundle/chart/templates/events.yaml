# Ships the listed namespaces' events, and all events about nodes.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetwatch-events
  namespace: "@SHIPPER_NAMESPACE@"
  labels: {@LABELS@}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetwatch-events
  labels: {@LABELS@}
rules:
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetwatch-events
  labels: {@LABELS@}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetwatch-events}
subjects: [{kind: ServiceAccount, name: fleetwatch-events, namespace: "@SHIPPER_NAMESPACE@"}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: fleetwatch-events
  namespace: "@SHIPPER_NAMESPACE@"
  labels: {@LABELS@}
data:
  config.yaml: |
    receivers:
      k8sobjects:
        # Covers the time that it was down. fleetwatch stores a repeated event once.
        include_initial_state: true
        objects:
          - {name: events, mode: watch, exclude_watch_type: [DELETED], namespaces: [@NAMESPACE_LIST@]}
          - {name: events, mode: watch, exclude_watch_type: [DELETED], field_selector: involvedObject.kind=Node}
    processors:
      memory_limiter: {check_interval: 1s, limit_mib: 400}
      filter:
        error_mode: propagate
        logs:
          log_record: ['body["object"]["involvedObject"]["kind"] != "Node" and @EVENT_IS_UNLISTED@']
      resource:
        attributes:
          - {key: customer, value: "@CLUSTER@", action: upsert}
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
          receivers: [k8sobjects]
          processors: [memory_limiter, filter, resource]
          exporters: [otlphttp]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetwatch-events
  namespace: "@SHIPPER_NAMESPACE@"
  labels: {@LABELS@}
spec:
  replicas: 1
  # Only one process can hold the queue.
  strategy: {type: Recreate}
  selector: {matchLabels: {app.kubernetes.io/name: fleetwatch-events}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetwatch-events, app.kubernetes.io/part-of: fleetwatch-shippers}
      annotations: {fleetwatch/revision: "@REVISION@"}
    spec:
      serviceAccountName: fleetwatch-events
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}, {key: amd.com/gpu, operator: Exists}]
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: collector
          image: "@COLLECTOR_IMAGE@"
          args: [--config=/config/config.yaml]
          env:
            - name: TOKEN
              valueFrom: {secretKeyRef: {name: fleetwatch-token, key: token}}
          resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 512Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: queue, mountPath: /queue}
      volumes:
        - {name: config, configMap: {name: fleetwatch-events}}
        - {name: queue, @EVENTS_VOLUME@}
