# Alerts about fleetwatch, for a Prometheus outside it that scrapes each process as the job `fleetwatch`.
# docs/operations.md says what to do about each.
#
# A counter appears with its first event, which `increase` does not see. Hence the `unless … offset` beside it.
groups:
  - name: fleetwatch
    rules:
      - alert: FleetwatchDown
        expr: absent(up{job="fleetwatch"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No fleetwatch process answers, so no fault pages"}
      - alert: FleetwatchRoleDown
        # The hour keeps a role in view after its last pod has gone from discovery.
        expr: >-
          group by (role) (last_over_time(up{job="fleetwatch", role!=""}[1h]))
          unless group by (role) (up{job="fleetwatch"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No process runs the {{ $labels.role }} role"}
      - alert: FleetwatchIngestFailing
        expr: >-
          sum(rate(fleetwatch_ingest_requests_total{outcome=~"unavailable|overloaded"}[5m]))
          / sum(rate(fleetwatch_ingest_requests_total[5m])) > 0.05
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "{{ $value | humanizePercentage }} of pushes get 503 for our own reasons"}
      - alert: FleetwatchNothingArrives
        expr: >-
          sum(rate(fleetwatch_ingest_requests_total{outcome="accepted"}[5m] offset 30m)) > 0
          unless sum(rate(fleetwatch_ingest_requests_total{outcome="accepted"}[5m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No push has been accepted from any cluster"}
      - alert: FleetwatchTriageBehind
        expr: sum(fleetwatch_bus_lag_messages{topic="signals"}) > 1000
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "Triage is {{ $value | humanize }} messages behind, so pages are late"}
      - alert: FleetwatchWriterBehind
        # A partition's earlier owner goes on reporting where it stopped.
        expr: time() - min(max by (partition) (fleetwatch_writer_watermark_seconds)) > 300
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Stored telemetry is {{ $value | humanizeDuration }} behind, and so are rules"}
      - alert: FleetwatchStoreFailing
        expr: sum(rate(fleetwatch_writer_retries_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The writer keeps retrying"}
      - alert: FleetwatchHeadFull
        expr: sum(increase(fleetwatch_head_flushes_total{reason="memory"}[30m])) > 0
        for: 45m
        labels: {severity: warning}
        annotations: {summary: "Writers keep flushing early to stay within their memory"}
      - alert: FleetwatchSeriesWithoutLabels
        expr: sum(fleetwatch_head_unlabelled_series) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The samples of {{ $value | humanize }} series cannot be found, for lack of their labels"}
      - alert: FleetwatchCompactionFailing
        expr: sum(rate(fleetwatch_compaction_failures_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Rollups or a change of retention keep failing"}
      - alert: FleetwatchDeliveriesFailing
        expr: sum(rate(fleetwatch_delivery_attempts_total{result="retried"}[10m])) > 0 and max(fleetwatch_deliveries_pending) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Pages are waiting for a receiver that does not take them"}
      - alert: FleetwatchDeliveryAbandoned
        expr: >-
          sum(increase(fleetwatch_delivery_attempts_total{result="failed"}[15m])) > 0
          or sum(fleetwatch_delivery_attempts_total{result="failed"}
          unless fleetwatch_delivery_attempts_total{result="failed"} offset 15m) > 0
        labels: {severity: critical}
        annotations: {summary: "A page was given up on"}
      - alert: FleetwatchRulesMissed
        expr: sum(rate(fleetwatch_rule_rounds_missed_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Rule groups are skipping evaluations"}
      - alert: FleetwatchDeadLetters
        expr: >-
          sum by (topic) (increase(fleetwatch_dead_letters_total[15m])) > 0
          or sum by (topic) (fleetwatch_dead_letters_total unless fleetwatch_dead_letters_total offset 15m) > 0
        labels: {severity: warning}
        annotations: {summary: "Messages of {{ $labels.topic }} could not be processed and were set aside"}
      - alert: FleetwatchQueriesFailing
        expr: >-
          sum(rate(fleetwatch_query_seconds_count{outcome=~"timeout|unavailable"}[5m]))
          / sum(rate(fleetwatch_query_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of queries time out or cannot reach ClickHouse"}
      - alert: FleetwatchEngineRestarting
        expr: increase(fleetwatch_engine_restarts_total[30m]) >= 2
        labels: {severity: warning}
        annotations: {summary: "The embedded ClickHouse keeps restarting"}
      - alert: FleetwatchStuck
        expr: fleetwatch_stuck_loops > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "A loop of {{ $labels.instance }} is stuck"}
      - alert: FleetwatchWorkFailing
        expr: sum by (work) (rate(fleetwatch_work_failures_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The work {{ $labels.work }} keeps failing"}
      - alert: FleetwatchDatabaseTimeouts
        expr: >-
          sum (increase(fleetwatch_database_timeouts_total[15m])) > 0
          or sum (fleetwatch_database_timeouts_total unless fleetwatch_database_timeouts_total offset 15m) > 0
        labels: {severity: warning}
        annotations: {summary: "Calls to PostgreSQL got no answer"}
      - alert: FleetwatchTriageStalled
        expr: time() - min(max by (partition) (fleetwatch_triage_watermark_seconds)) > 60
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Triage is {{ $value | humanizeDuration }} behind, so pages are late"}
      - alert: FleetwatchTriageReset
        expr: >-
          sum by (cause) (increase(fleetwatch_triage_resets_total[15m])) > 0
          or sum by (cause) (fleetwatch_triage_resets_total unless fleetwatch_triage_resets_total offset 15m) > 0
        labels: {severity: critical}
        annotations: {summary: "Triage lost some of a cluster's state ({{ $labels.cause }})"}
      - alert: FleetwatchAlertUnreadable
        expr: >-
          sum (increase(fleetwatch_outbox_unreadable_total[15m])) > 0
          or sum (fleetwatch_outbox_unreadable_total unless fleetwatch_outbox_unreadable_total offset 15m) > 0
        labels: {severity: critical}
        annotations: {summary: "An alert could not be read, and paged nobody"}
      - alert: FleetwatchBusDown
        expr: min(fleetwatch_bus_up) == 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "A process cannot reach Kafka's topics"}
      - alert: FleetwatchBusReadsFailing
        expr: sum by (topic) (rate(fleetwatch_bus_read_errors_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Readers of {{ $labels.topic }} keep getting errors"}
      - alert: FleetwatchBusLostMessages
        expr: >-
          sum by (topic) (increase(fleetwatch_bus_lost_messages_total[15m])) > 0
          or sum by (topic) (fleetwatch_bus_lost_messages_total unless fleetwatch_bus_lost_messages_total offset 15m) > 0
        labels: {severity: critical}
        annotations: {summary: "Kafka deleted messages of {{ $labels.topic }} before they were read"}
      - alert: FleetwatchBusReset
        expr: >-
          sum by (topic) (increase(fleetwatch_bus_resets_total[15m])) > 0
          or sum by (topic) (fleetwatch_bus_resets_total unless fleetwatch_bus_resets_total offset 15m) > 0
        labels: {severity: critical}
        annotations: {summary: "The topic {{ $labels.topic }} was emptied or cut short"}
      - alert: FleetwatchProducerRestarted
        expr: >-
          sum (increase(fleetwatch_bus_producer_restarts_total[15m])) > 0
          or sum (fleetwatch_bus_producer_restarts_total unless fleetwatch_bus_producer_restarts_total offset 15m) > 0
        labels: {severity: warning}
        annotations: {summary: "A Kafka producer failed and was replaced"}
      - alert: FleetwatchTopicUnsafe
        expr: max by (topic) (fleetwatch_bus_topic_problems) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The settings of the topic {{ $labels.topic }} are not safe"}
      - alert: FleetwatchPartitionsChanged
        expr: >-
          sum by (topic) (increase(fleetwatch_bus_partition_changes_total[15m])) > 0
          or sum by (topic) (fleetwatch_bus_partition_changes_total unless fleetwatch_bus_partition_changes_total offset 15m) > 0
        labels: {severity: warning}
        annotations: {summary: "The topic {{ $labels.topic }} has another number of partitions"}
      - alert: FleetwatchSignalsReordered
        expr: >-
          sum (increase(fleetwatch_triage_reordered_messages_total[15m])) > 0
          or sum (fleetwatch_triage_reordered_messages_total unless fleetwatch_triage_reordered_messages_total offset 15m) > 0
        labels: {severity: warning}
        annotations: {summary: "Signals reached triage out of order"}
      - alert: FleetwatchCustomerHeldBack
        expr: sum(rate(fleetwatch_ingest_requests_total{outcome="queue_full"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A customer gets 503 because its share of the bus is full"}
      - alert: FleetwatchStoreServerDown
        expr: min by (server) (fleetwatch_store_server_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The ClickHouse server {{ $labels.server }} is down, read-only or empty"}
      - alert: FleetwatchStoreEmptied
        expr: >-
          sum (increase(fleetwatch_store_resets_total[15m])) > 0
          or sum (fleetwatch_store_resets_total unless fleetwatch_store_resets_total offset 15m) > 0
        labels: {severity: critical}
        annotations: {summary: "A ClickHouse server lost its tables"}
      - alert: FleetwatchRecordedSeriesLost
        expr: >-
          sum (increase(fleetwatch_rule_rounds_unrecorded_total[15m])) > 0
          or sum (fleetwatch_rule_rounds_unrecorded_total unless fleetwatch_rule_rounds_unrecorded_total offset 15m) > 0
        labels: {severity: warning}
        annotations: {summary: "What rules recorded could not be stored"}
