# shellcheck shell=bash
# Asks fleetwatch about this cluster. A pod asks, since what counts is the address that the cluster's traffic leaves from.

# The asking pod itself causes a log line.
FRESH_SECONDS=120
# Those that fleetwatch is asked about.
GPU_NODES=''

# Sets ANSWER to the reply of /preflight or /verify, or to why there is none.
ask_backend() {
  local pod=(pod -n "$SHIPPER_NAMESPACE" fleetwatch-probe) state='' deadline=$((SECONDS + wait_seconds + 20))
  kube delete "${pod[@]}" --ignore-not-found --force >/dev/null 2>&1
  # A Secret of its own, so that running shippers keep their token until a new one has passed.
  put_token fleetwatch-probe 2>/dev/null
  template '' "$1" --show-only templates/probe.yaml | apply >/dev/null || fail "cannot start a pod in $SHIPPER_NAMESPACE"
  until [[ $state == Succeeded* || $state == Failed* ]] || [ $SECONDS -gt $deadline ]; do
    sleep 1
    state=$(kube get "${pod[@]}" -o \
      'jsonpath={.status.phase} {.status.containerStatuses[0].state.waiting.reason}{.status.containerStatuses[0].state.terminated.message}')
  done
  kube delete pod,secret,configmap -n "$SHIPPER_NAMESPACE" fleetwatch-probe --ignore-not-found --wait=false >/dev/null
  case $state in
    Succeeded* | Failed*) ANSWER=$(tr -d '\000-\011\013-\037' <<<"${state#* }") ;;
    *) ANSWER="the pod that asks for /$1 did not finish: $state" ;;
  esac
}

answered() {
  sed -n "s/^$1=//p" <<<"$ANSWER"
}

# Why fleetwatch would not take this cluster's data, if it would not.
objection() {
  case $(answered status) in
    ok) ;;
    '') echo "no answer from $INGEST_URL: $ANSWER" ;;
    *) answered message ;;
  esac
}

check_backend() {
  say "Asking $INGEST_URL from a pod..."
  ask_backend preflight
  local objection
  objection=$(objection)
  if [ -z "$objection" ]; then
    say "The egress address $(answered address) is allowlisted, and the token is valid."
  elif [ -z "$old_config" ] && { $ignore_backend || [ "$(answered status)" = paused ]; }; then
    warn "$objection"
  else
    say "No shipper was installed or changed. Run this again once that is settled."
    [ -n "$old_config" ] || say "Use --ignore-backend to install anyway."
    fail "$objection"
  fi
}

# Healthy nodes may have no events for weeks, and other events would not show that theirs are shipped.
cause_node_event() {
  local node now
  node=$(kube get nodes -o 'jsonpath={.items[*].metadata.name}') now=$(date -u +%Y-%m-%dT%H:%M:%SZ)
  node=${1:-${node%% *}}
  [ -z "$node" ] || kube create -f - >/dev/null <<YAML
{apiVersion: v1, kind: Event, metadata: {generateName: fleetwatch-verify., namespace: default}, type: Normal, reason: FleetwatchVerify,
 message: A test of whether events about nodes reach fleetwatch, source: {component: fleetwatch-install}, count: 1,
 firstTimestamp: '$now', lastTimestamp: '$now', involvedObject: {apiVersion: v1, kind: Node, name: '$node'}}
YAML
}

note() {
  REPORT+="$1: $2"$'\n'
  [ "${3:-}" != missing ] || MISSING+=", $1"
}

# Takes a source's key in the answer and its name.
note_source() {
  local counts lacking
  counts=$(answered "$1") lacking=$(answered "$1_missing")
  if [[ ! $counts =~ ^([0-9]+)/([0-9]+)$ ]] || [ "${BASH_REMATCH[1]}" = 0 ]; then
    note "$2" "not arriving. $(answered "$1_fix")" missing
  elif [ "$1" = events ]; then
    note "$2" arriving
  elif [ "${BASH_REMATCH[1]}" != "${BASH_REMATCH[2]}" ]; then
    note "$2" "from ${counts/\// of } nodes, and not from ${lacking//,/, }" missing
  else
    note "$2" "arriving from ${counts/\// of } nodes"
  fi
}

note_pod_logs() {
  local age lacking=''
  age=$(answered logs_age_seconds)
  # The agent's lines count as logs too, so their age alone proves nothing.
  if [ "$LOGS" = off ]; then
    note "pod logs" off && return
  elif exists daemonset -n "$SHIPPER_NAMESPACE" fleetwatch-logs; then
    lacking=$(lacks "$GPU_NODES" "$(nodes_running "$SHIPPER_NAMESPACE" fleetwatch-logs-)")
  elif [ "$(answered agents)" != 0 ]; then
    note "pod logs" "not checked, since your own shipper sends them" && return
  fi
  if [ -n "$lacking" ]; then
    note "pod logs" "fleetwatch-logs is not ready on $lacking" missing
  elif [[ $age =~ ^[0-9]+$ ]] && [ "$age" -le $FRESH_SECONDS ]; then
    note "pod logs" arriving
  else
    note "pod logs" "not arriving" missing
  fi
}

# What a pod sent before it began to crash, as on a bad setting, still counts as arriving for some minutes.
note_crashes() {
  local crashed
  crashed=$(kube get pods -n "$SHIPPER_NAMESPACE" -o 'jsonpath={range .items[*]}{.metadata.name} {.status.containerStatuses[*].state.waiting.reason}{"\n"}{end}' |
    awk '/CrashLoopBackOff/ && !count++ {print $1}')
  [ -z "$crashed" ] || note "working pods" "$crashed keeps crashing: see kubectl logs -n $SHIPPER_NAMESPACE $crashed --previous" missing
}

# Sets REPORT and MISSING.
ask_about_sources() {
  local objection
  ask_backend verify
  objection=$(objection)
  [ -z "$objection" ] || fail "$objection"
  REPORT='' MISSING=''
  note_source gpu_metrics "GPU metrics"
  note_source node_metrics "node metrics"
  note_source kernel_lines "kernel lines"
  if [ "$METRICS" = off ]; then note "Kubernetes state" off; else note_source kubernetes_state "Kubernetes state"; fi
  if [ "$EVENTS" = off ]; then note events off; else note_source events events; fi
  note_pod_logs
  note_crashes
}

verify() {
  exists secret -n "$SHIPPER_NAMESPACE" fleetwatch-token || fail "nothing is installed in $SHIPPER_NAMESPACE: run ./install.sh first"
  # The token that the shippers have, which need not be the file's.
  TOKEN=$(kube get secret -n "$SHIPPER_NAMESPACE" fleetwatch-token -o 'go-template={{.data.token | base64decode}}')
  local deadline=$((SECONDS + wait_seconds))
  GPU_NODES=$(gpu_nodes)
  [ "$EVENTS" = off ] || cause_node_event "${GPU_NODES%%$'\n'*}"
  while ask_about_sources; [ -n "$MISSING" ] && [ $SECONDS -lt $deadline ]; do
    say "Waiting for ${MISSING#, }..."
    sleep $((deadline - SECONDS < 10 ? 1 : 10))
  done
  printf %s "$REPORT"
  sed -n 's/^refused_\([a-z0-9_]*\)=/refused lately (\1): /p' <<<"$ANSWER"
  [ -z "$MISSING" ] || fail "a fault could be missed, because these checks failed: ${MISSING#, }. Start with: kubectl get pods -n $SHIPPER_NAMESPACE -o wide"
  [ "$(answered pages)" = true ] || fail "all of it arrives, but a fault would not page: $(answered pages_message)"
  echo "A fault on any GPU node would page."
}
