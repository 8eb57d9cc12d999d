# OpenTelemetry Collector, pod logs: add to the DaemonSet's configuration
# It needs the token in FLEETWATCH_TOKEN, a file_storage extension with fsync, and k8sattributes for the node's name.
processors:
  filter/fleetwatch-logs:
    error_mode: propagate
    logs:
      log_record: ['@LOG_IS_UNLISTED@']
exporters:
  otlphttp/fleetwatch-logs:
    endpoint: "@INGEST_URL@"
    headers: {Authorization: "Bearer ${env:FLEETWATCH_TOKEN}"}
    retry_on_failure: {enabled: true, max_elapsed_time: 0}
    sending_queue: {storage: file_storage, queue_size: 20000}
service:
  pipelines:
    logs/fleetwatch-logs:
      receivers: [filelog]
      processors: [k8sattributes, filter/fleetwatch-logs]
      exporters: [otlphttp/fleetwatch-logs]
