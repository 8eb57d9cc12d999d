# For `promtool test rules`. Each test lists every alert that fires, so the others must stay quiet.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - name: a healthy service is quiet, though a writer has handed a partition over and old failures are counted
    input_series:
      - {series: 'up{job="fleetwatch",role="writer",instance="a"}', values: 1x60}
      - {series: 'up{job="fleetwatch",role="writer",instance="b"}', values: 0x60}
      - {series: 'fleetwatch_ingest_requests_total{outcome="accepted"}', values: 0+600x60}
      - {series: 'fleetwatch_ingest_requests_total{outcome="unlisted_address"}', values: 0+600x60}
      - {series: 'fleetwatch_writer_watermark_seconds{partition="0",instance="a"}', values: 0+60x60}
      - {series: 'fleetwatch_writer_watermark_seconds{partition="0",instance="b"}', values: 0x60}
      - {series: 'fleetwatch_bus_lag_messages{topic="signals"}', values: 3x60}
      - {series: fleetwatch_triage_watermark_seconds, values: 0+60x60}
      - {series: fleetwatch_bus_up, values: 1x60}
      - {series: fleetwatch_store_server_up, values: 1x60}
      - {series: fleetwatch_bus_resets_total, values: 1x60}
      - {series: 'fleetwatch_dead_letters_total{topic="telemetry"}', values: 1x60}
      - {series: 'fleetwatch_delivery_attempts_total{result="failed"}', values: 1x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 50m, exp_samples: []}

  - name: each failure fires its alert
    input_series:
      - {series: 'up{job="fleetwatch",role="gateway"}', values: 1x60}
      - {series: 'up{job="fleetwatch",role="triage"}', values: 1x20 stale}
      - {series: 'fleetwatch_ingest_requests_total{outcome="accepted"}', values: 0+600x30 18000x30}
      - {series: 'fleetwatch_ingest_requests_total{outcome="unavailable"}', values: 0+600x60}
      - {series: 'fleetwatch_writer_watermark_seconds{partition="0"}', values: 0+60x60}
      - {series: 'fleetwatch_writer_watermark_seconds{partition="1"}', values: 0x60}
      - {series: fleetwatch_writer_retries_total, values: 0+5x60}
      - {series: 'fleetwatch_bus_lag_messages{topic="signals"}', values: 0+100x60}
      - {series: 'fleetwatch_dead_letters_total{topic="telemetry"}', values: _x45 1x15}
      - {series: 'fleetwatch_delivery_attempts_total{result="failed"}', values: _x45 1x15}
      - {series: 'fleetwatch_delivery_attempts_total{result="retried"}', values: 0+1x60}
      - {series: fleetwatch_deliveries_pending, values: 1x60}
      - {series: 'fleetwatch_query_seconds_count{outcome="timeout"}', values: 0+1x60}
      - {series: fleetwatch_rule_rounds_missed_total, values: 0+1x60}
      - {series: fleetwatch_engine_restarts_total, values: 0+1x60}
      - {series: 'fleetwatch_head_flushes_total{reason="memory"}', values: 0+1x60}
      - {series: fleetwatch_head_unlabelled_series, values: 3x60}
      - {series: fleetwatch_compaction_failures_total, values: 0+1x60}
      - {series: 'fleetwatch_stuck_loops', values: 1x60}
      - {series: 'fleetwatch_work_failures_total', values: 0+1x60}
      - {series: 'fleetwatch_triage_watermark_seconds', values: 0x60}
      - {series: 'fleetwatch_bus_up', values: 0x60}
      - {series: 'fleetwatch_bus_read_errors_total', values: 0+1x60}
      - {series: 'fleetwatch_bus_topic_problems', values: 1x60}
      - {series: 'fleetwatch_ingest_requests_total{outcome="queue_full"}', values: 0+1x60}
      - {series: 'fleetwatch_store_server_up', values: 0x60}
      - {series: 'fleetwatch_database_timeouts_total', values: _x45 1x15}
      - {series: 'fleetwatch_triage_resets_total', values: _x45 1x15}
      - {series: 'fleetwatch_outbox_unreadable_total', values: _x45 1x15}
      - {series: 'fleetwatch_bus_lost_messages_total', values: _x45 1x15}
      - {series: 'fleetwatch_bus_resets_total', values: _x45 1x15}
      - {series: 'fleetwatch_bus_producer_restarts_total', values: _x45 1x15}
      - {series: 'fleetwatch_bus_partition_changes_total', values: _x45 1x15}
      - {series: 'fleetwatch_triage_reordered_messages_total', values: _x45 1x15}
      - {series: 'fleetwatch_store_resets_total', values: _x45 1x15}
      - {series: 'fleetwatch_rule_rounds_unrecorded_total', values: _x45 1x15}
    promql_expr_test:
      - expr: group by (alertname, role) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="FleetwatchRoleDown",role="triage"}', value: 1}
          - {labels: '{alertname="FleetwatchIngestFailing"}', value: 1}
          - {labels: '{alertname="FleetwatchNothingArrives"}', value: 1}
          - {labels: '{alertname="FleetwatchTriageBehind"}', value: 1}
          - {labels: '{alertname="FleetwatchWriterBehind"}', value: 1}
          - {labels: '{alertname="FleetwatchStoreFailing"}', value: 1}
          - {labels: '{alertname="FleetwatchDeliveriesFailing"}', value: 1}
          - {labels: '{alertname="FleetwatchDeliveryAbandoned"}', value: 1}
          - {labels: '{alertname="FleetwatchRulesMissed"}', value: 1}
          - {labels: '{alertname="FleetwatchDeadLetters"}', value: 1}
          - {labels: '{alertname="FleetwatchQueriesFailing"}', value: 1}
          - {labels: '{alertname="FleetwatchEngineRestarting"}', value: 1}
          - {labels: '{alertname="FleetwatchHeadFull"}', value: 1}
          - {labels: '{alertname="FleetwatchSeriesWithoutLabels"}', value: 1}
          - {labels: '{alertname="FleetwatchCompactionFailing"}', value: 1}
          - {labels: '{alertname="FleetwatchStuck"}', value: 1}
          - {labels: '{alertname="FleetwatchWorkFailing"}', value: 1}
          - {labels: '{alertname="FleetwatchDatabaseTimeouts"}', value: 1}
          - {labels: '{alertname="FleetwatchTriageStalled"}', value: 1}
          - {labels: '{alertname="FleetwatchTriageReset"}', value: 1}
          - {labels: '{alertname="FleetwatchAlertUnreadable"}', value: 1}
          - {labels: '{alertname="FleetwatchBusDown"}', value: 1}
          - {labels: '{alertname="FleetwatchBusReadsFailing"}', value: 1}
          - {labels: '{alertname="FleetwatchBusLostMessages"}', value: 1}
          - {labels: '{alertname="FleetwatchBusReset"}', value: 1}
          - {labels: '{alertname="FleetwatchProducerRestarted"}', value: 1}
          - {labels: '{alertname="FleetwatchTopicUnsafe"}', value: 1}
          - {labels: '{alertname="FleetwatchPartitionsChanged"}', value: 1}
          - {labels: '{alertname="FleetwatchSignalsReordered"}', value: 1}
          - {labels: '{alertname="FleetwatchCustomerHeldBack"}', value: 1}
          - {labels: '{alertname="FleetwatchStoreServerDown"}', value: 1}
          - {labels: '{alertname="FleetwatchStoreEmptied"}', value: 1}
          - {labels: '{alertname="FleetwatchRecordedSeriesLost"}', value: 1}

  - name: no process answers
    input_series:
      - {series: 'up{job="fleetwatch"}', values: 0x10}
    promql_expr_test:
      - expr: group by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="FleetwatchDown"}', value: 1}]
