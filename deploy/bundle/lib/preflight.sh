# shellcheck shell=bash disable=SC2034 # The chart's values read what this finds.
# Looks at the cluster and settles each `auto`. Changes nothing.

list_workloads() {
  # Lines of: kind, namespace, name, images, arguments.
  WORKLOADS=$(kube get daemonsets,deployments,statefulsets --all-namespaces --no-headers -o \
    'custom-columns=K:.kind,S:.metadata.namespace,N:.metadata.name,I:.spec.template.spec.containers[*].image,A:.spec.template.spec.containers[*].args')
  GPU_EXPORTER=dcgm-exporter
  [ "$GPU_VENDOR" = nvidia ] || GPU_EXPORTER=device-metrics-exporter
}

preflight() {
  check_nodes
  list_workloads
  check_exporters
  choose_shippers
  [ "$AGENT" = off ] || check_agent
  check_workload_namespaces
  [ "$METRICS" != install ] || check_metrics
  [ "$METRICS" != install ] && [ "$EVENTS" != install ] || choose_storage
  [[ ! $COLLECTOR_IMAGE =~ :0\.([0-9]+)\. ]] || [ "${BASH_REMATCH[1]}" -ge 160 ] ||
    warn "the event watches of $COLLECTOR_IMAGE can end unnoticed: use 0.160.0 or later"
}

NVIDIA_LABELS='nvidia\.com/gpu\.(present=true|product=|count=)|pci-([0-9]{4}_)?10de\.present=true'
AMD_LABELS='amd-v?gpu=true|amd\.com/gpu'

check_nodes() {
  local labels
  labels=$(kube get nodes --no-headers --show-labels)
  if [ "$GPU_VENDOR" = amd ]; then
    ! grep -Eq "$NVIDIA_LABELS" <<<"$labels" ||
      fail "GPU_VENDOR is amd, but nodes are labelled as having NVIDIA GPUs: correct it in $config"
  elif grep -Eq "$AMD_LABELS" <<<"$labels"; then
    warn "GPU_VENDOR is nvidia, but nodes are labelled as having AMD GPUs, whose exporter will not be scraped"
  fi
  [[ $(kube get nodes -o 'jsonpath={.items[*].status.nodeInfo.containerRuntimeVersion}') != *docker://* ]] || USES_DOCKER=true
}

# By their capacity, or by a label where the device plugin does not work.
gpu_nodes() {
  {
    kube get nodes -o 'jsonpath={range .items[*]}{.metadata.name} {.status.capacity.nvidia\.com/gpu}{.status.capacity.amd\.com/gpu}{"\n"}{end}' |
      awk '$2 > 0 {print $1}'
    kube get nodes --no-headers --show-labels | awk '/nvidia\.com\/gpu\.present=true|amd-gpu=true/ {print $1}'
  } | sort -u
}

# NAMESPACE/NAME of each workload of KINDS, other than ours, that runs an image matching PATTERN. With a third
# pattern, only those whose arguments do not match it.
running() {
  awk -v kinds="$1" -v image="$2" -v argument="${3:-^$}" \
    '$1 ~ kinds && $4 ~ image && $0 !~ argument && $3 !~ /^(vmagent-)?fleetwatch(-|$)/ {print $2 "/" $3}' \
    <<<"$WORKLOADS"
}

is_scraped() {
  [[ ,$NAMESPACES,$EXPORTER_NAMESPACES,$SHIPPER_NAMESPACE, == *",$1,"* ]]
}

report_exporter() {
  local found place
  found=$(running . "$1")
  [ -n "$found" ] || warn "found no $1, and this script installs none: without it, $2"
  for place in $found; do
    if is_scraped "${place%/*}"; then
      say "Found $1: $place"
    else
      warn "found $1 at $place, but ${place%/*} is not in NAMESPACES or EXPORTER_NAMESPACES"
    fi
  done
}

check_exporters() {
  if [ "$AGENT" = off ]; then
    report_exporter "$GPU_EXPORTER" "GPU faults go unseen, and GPU panels stay empty"
    report_exporter node-exporter "fabric, disk and NFS faults and reboots go unseen"
  else
    report_exporter "$GPU_EXPORTER" "GPU metrics come from the agent alone, which is enough"
    report_exporter node-exporter "the disk and NFS panels stay empty"
  fi
  report_exporter kube-state-metrics "nodes that are not ready go unseen, and faults are not tied to jobs"
  local without_nfs without_labels
  without_nfs=$(running . node-exporter collector.mountstats)
  without_labels=$(running . kube-state-metrics metric-labels-allowlist)
  [ -z "$without_nfs" ] || say "${without_nfs%%$'\n'*} lacks --collector.mountstats, so slow NFS will go unseen."
  [ -z "$without_labels" ] || say "${without_labels%%$'\n'*} lacks --metric-labels-allowlist, so some jobs' pods will not be grouped."
  [ -z "$without_nfs$without_labels" ] || SNIPPETS+=' exporters'
}

check_agent() {
  [ -n "$IMAGE_REPOSITORY" ] || ! grep -q '^  repository: ""' "$here/chart/values.yaml" ||
    warn "IMAGE_REPOSITORY is empty, so the agent starts only on nodes that already have its image: ask the operators where it is"
  has_admission_policies || warn "before Kubernetes 1.30 nothing can keep an agent to its own node, so it will set no conditions"
  [ -z "$old_config" ] && [ "$CONDITION_PREFIX" = trainy.ai ] || return 0
  local checks
  checks=$(old_checks_namespace)
  OLD_NODE_HEALTH_NAMESPACE=${checks:-$OLD_NODE_HEALTH_NAMESPACE}
  has_old_checks || return 0
  [ "$NODE_HEALTH_MODE" = detect ] ||
    fail "trainy-remediation runs in $OLD_NODE_HEALTH_NAMESPACE, and two controllers would fight: add --take-over trainy-telemetry.conf"
  warn "trainy-npd writes the node conditions, so the agent will set none. To replace it, add --take-over trainy-telemetry.conf"
  SETS_CONDITIONS=false
}

check_workload_namespaces() {
  is_given WORKLOAD_NAMESPACES && [ "$WORKLOAD_NAMESPACES" != '*' ] || return 0
  local namespace namespaces hidden=''
  namespaces=$(kube get pods --all-namespaces --field-selector status.phase=Running -o \
    'jsonpath={range .items[*]}{.metadata.namespace} {.spec.containers[*].resources.limits}{"\n"}{end}' |
    awk '/\.com\/(gpu|mig-)/ {print $1}' | sort -u)
  for namespace in $namespaces; do
    is_scraped "$namespace" || [[ ,$WORKLOAD_NAMESPACES, == *",$namespace,"* ]] || hidden+=,$namespace
  done
  [ -z "$hidden" ] || say "GPU pods run in ${hidden#,}. Their names stay in the cluster, so they get no job pages or stall verdicts" \
    "unless you add those namespaces to WORKLOAD_NAMESPACES."
}

# Turns SIGNAL's `auto` into `existing` or `install`. The other arguments are KINDS, then pairs of an image pattern
# and the snippet for that shipper.
choose() {
  local signal=$1 kinds=$2 found all=''
  shift 2
  case ${!signal} in install | off) return 0 ;; esac
  while [ $# -gt 0 ]; do
    all+=" $2"
    found=$(running "$kinds" "$1")
    if [ -n "$found" ]; then
      say "$signal: the cluster already runs ${found%%$'\n'*}. To install a shipper beside it, set $signal=install."
      printf -v "$signal" existing
      SNIPPETS+=" $2"
      return
    fi
    shift 2
  done
  if [ "${!signal}" = existing ]; then SNIPPETS+=$all; else printf -v "$signal" install; fi
}

choose_shippers() {
  local collector='opentelemetry-collector|otelcol' installed signal
  # A shipper of ours stays when the cluster gains another.
  installed=$(awk '{print $3}' <<<"$WORKLOADS")
  ! has_resource vmagents.operator.victoriametrics.com ||
    installed+=$(kube get vmagents --all-namespaces --field-selector metadata.name=fleetwatch -o name | sed 's/.*/ fleetwatch-metrics/')
  for signal in METRICS:metrics LOGS:logs EVENTS:events; do
    [[ $installed == *fleetwatch-${signal#*:}* ]] || continue
    signal=${signal%:*}
    [ "${!signal}" != auto ] || printf -v "$signal" install
  done
  # Google manages GKE's collector, so nobody can add settings to it.
  WORKLOADS=$(awk '$4 !~ /prometheus-engine/' <<<"$WORKLOADS")
  choose METRICS . '/vmagent[:@]' vmagent '/prometheus[:@].*prometheus-config-reloader' kube-prometheus-stack \
    '/prometheus[:@]' prometheus
  choose LOGS DaemonSet "$collector" collector-logs promtail promtail
  choose EVENTS Deployment "$collector" collector-events
}

check_metrics() {
  check_operator
  # kube-prometheus admits only its own Prometheus to the exporters.
  local namespace name selector policies monitors
  policies=$(kube get networkpolicies --all-namespaces -l "${OURS/=/!=}" -o \
    'jsonpath={range .items[*]}{.metadata.namespace} {.metadata.name} {.spec.podSelector} {.spec.policyTypes}{"\n"}{end}' |
    awk '$3 ~ /kube-state-metrics|node-exporter|dcgm-exporter|metrics-exporter/ && $4 ~ /Ingress/ {print $1, $2, $3}')
  while read -r namespace name selector; do
    is_scraped "${namespace:--}" || continue
    say "The NetworkPolicy $namespace/$name isolates an exporter, so a second one will admit vmagent."
    ISOLATED_EXPORTERS+="{namespace: '$namespace', name: '$name', podSelector: $selector}, "
  done <<<"$policies"

  if ! has_resource servicemonitors.monitoring.coreos.com; then
    warn "the cluster has no ServiceMonitors, so only the GPU exporter will be scraped"
    return
  fi
  monitors=$(kube get servicemonitors.monitoring.coreos.com --all-namespaces --no-headers -o custom-columns=S:.metadata.namespace,N:.metadata.name)
  # shellcheck disable=SC2013 # Names hold no spaces.
  for namespace in $(cut -d' ' -f1 <<<"$monitors" | sort -u); do
    if ! is_scraped "$namespace"; then
      say "The ServiceMonitors in $namespace will not be copied, since it is not in NAMESPACES or EXPORTER_NAMESPACES."
      continue
    fi
    say "The ServiceMonitors in $namespace will be copied."
    # It knows the exporter's port, TLS and password, and a second scrape would ship each GPU twice.
    ! grep -q "^$namespace .*$GPU_EXPORTER" <<<"$monitors" || HAS_GPU_JOB=false
  done
}

choose_storage() {
  if [ -n "$STORAGE_CLASS" ]; then
    kube get storageclass "$STORAGE_CLASS" >/dev/null || fail "STORAGE_CLASS names no storage class of this cluster"
    return
  fi
  # A claim's class cannot change, so an earlier run's wins over a new default.
  STORAGE_CLASS=$(kube get persistentvolumeclaims -n "$SHIPPER_NAMESPACE" -l "$OURS" -o 'jsonpath={.items[*].spec.storageClassName}')
  [ -n "$STORAGE_CLASS" ] || STORAGE_CLASS=$(kube get storageclasses -o \
    'jsonpath={.items[?(@.metadata.annotations.storageclass\.kubernetes\.io/is-default-class=="true")].metadata.name}')
  STORAGE_CLASS=${STORAGE_CLASS%% *}
  [ -n "$STORAGE_CLASS" ] ||
    warn "there is no default storage class, so queued metrics and events are lost if their pod is replaced: set STORAGE_CLASS"
}
