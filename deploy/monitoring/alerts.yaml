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
        annotations: {summary: "Rollups are not being built, so long queries are slow"}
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
