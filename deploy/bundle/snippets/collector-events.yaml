# OpenTelemetry Collector, events: add to the configuration of a Deployment with one replica
# It needs the token in FLEETWATCH_TOKEN, a file_storage extension with fsync, and the right to list and watch the events
# of the group events.k8s.io, which the chart's preset kubernetesEvents gives. Use 0.160.0 or later.
receivers:
  k8sobjects/fleetwatch:
    objects:
      - {name: events, group: events.k8s.io, mode: watch, exclude_watch_type: [DELETED], namespaces: [@NAMESPACE_LIST@]}
      - {name: events, group: events.k8s.io, mode: watch, exclude_watch_type: [DELETED], field_selector: regarding.kind=Node}
exporters:
  otlphttp/fleetwatch-events:
    endpoint: "@INGEST_URL@"
    headers: {Authorization: "Bearer ${env:FLEETWATCH_TOKEN}"}
    retry_on_failure: {enabled: true, max_elapsed_time: 0}
    sending_queue: {storage: file_storage, queue_size: 20000}
service:
  pipelines:
    logs/fleetwatch-events:
      receivers: [k8sobjects/fleetwatch]
      exporters: [otlphttp/fleetwatch-events]
