# What slows or blinds a GPU cluster and is no fault that triage pages: nothing here looks at Xids, ECC, heat, links or
# node conditions.
groups:
  - name: gpu-monitoring
    interval: 1m
    rules:
      - alert: GpuExportersDown
        expr: |
          avg by (job) (up{job=~"(?i).*(dcgm|gpu-metrics|amd.*exporter).*"}) < 0.5
          and count by (job) (up) > 2
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Only {{ $value | humanizePercentage }} of the GPU exporters of job {{ $labels.job }} answer
          blocks: Detection of ECC, heat and throttling faults on those nodes
          next_step: Look at the exporter pods' logs, and at whether the driver was upgraded under them.

      - alert: GpuDaemonSetUnavailable
        # A node that is not ready is already an incident, so only pods beyond those count.
        expr: |
          max by (namespace, daemonset) (
            kube_daemonset_status_number_unavailable{daemonset=~"(nvidia|amd|dcgm|dmesg|fleetwatch).*"}
          )
          > scalar(count(max by (node) (kube_node_status_condition{condition="Ready", status="true"}) == 0) or vector(0))
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} pods of {{ $labels.namespace }}/{{ $labels.daemonset }} have been unavailable for an hour"
          blocks: GPU scheduling or fault detection on their nodes
          next_step: Run `kubectl -n {{ $labels.namespace }} get pods -o wide` and describe those that are not ready.

  - name: gpu-nodes
    interval: 1m
    rules:
      - alert: NodeDiskAlmostFull
        expr: |
          min by (instance, device) (
            node_filesystem_avail_bytes{fstype=~"ext[234]|xfs|btrfs|zfs"} / node_filesystem_size_bytes
            and node_filesystem_readonly == 0
          ) < 0.03
        for: 30m
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has {{ $value | humanizePercentage }} of its space left"
          blocks: Checkpoints and image pulls on this node
          next_step: Remove old checkpoints, data sets and images.

      - alert: NodeInodesAlmostUsedUp
        expr: |
          min by (instance, device) (
            node_filesystem_files_free{fstype=~"ext[234]|xfs"} / node_filesystem_files
            and node_filesystem_readonly == 0
          ) < 0.03
        for: 30m
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has {{ $value | humanizePercentage }} of its inodes left"
          blocks: New files on this node
          next_step: Find the folder with the most small files, often an unpacked data set, with `du --inodes`.

      - alert: NodeClockAdrift
        expr: abs(node_timex_offset_seconds) > 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The clock of {{ $labels.instance }} is off by {{ $value | humanizeDuration }}
          blocks: Lining up this node's logs and metrics with those of the others
          next_step: Check that its NTP client can reach its servers.

  - name: gpu-storage
    interval: 1m
    rules:
      - alert: NfsSlow
        expr: |
          sum by (export) (rate(node_mountstats_nfs_operations_request_time_seconds_total{operation=~"READ|WRITE"}[5m]))
          / sum by (export) (rate(node_mountstats_nfs_operations_requests_total{operation=~"READ|WRITE"}[5m]))
          > 2
        for: 30m
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: Reads and writes on {{ $labels.export }} take {{ $value | humanizeDuration }} on average
          blocks: Data loading and checkpoints of every job that mounts it
          next_step: Check the file server's load and the network to it.

      - alert: NfsRetransmitting
        expr: sum(rate(node_nfs_rpc_retransmissions_total[5m])) / sum(rate(node_nfs_rpcs_total[5m])) > 0.05
        for: 30m
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the cluster's NFS calls are sent again"
          blocks: Data loading and checkpoints
          next_step: Check for packet loss or an MTU mismatch between the nodes and the file server.
