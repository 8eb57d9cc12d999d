# Exporters: add to kube-prometheus-stack's values, or without the top keys to those of each exporter's own chart
# Faults page without these. They add slow NFS, node pools, and the jobs of Volcano, JobSet, LeaderWorkerSet, Ray and KServe.
kube-state-metrics:
  metricLabelsAllowlist:
    - nodes=[*]
    - pods=[volcano.sh/job-name,jobset.sigs.k8s.io/jobset-name,leaderworkerset.sigs.k8s.io/name,ray.io/cluster,serving.kserve.io/inferenceservice,mpi-job-name]
  # Or the pod and job panels show kube-state-metrics's own pod.
  prometheus: {monitor: {honorLabels: true}}
prometheus-node-exporter:
  # A list replaces the chart's own, so keep the arguments that you have.
  extraArgs: [--collector.mountstats]
