# shellcheck shell=bash disable=SC2034,SC2153
# Replaces a trainy-telemetry install. Its parts go only once ours work, and ours write conditions only once its have gone.

OLD_CUSTOMER='' OLD_MODE=remediate OLD_METRICS_NAMESPACE=vm-operator OLD_OTEL_NAMESPACE=otel-collector
OLD_NODE_HEALTH_NAMESPACE=trainy-system OLD_DMESG_NAMESPACE=dmesg-logging
OLD_CONTROLLER=trainy-remediation-trainy-remediation
OLD_CHECKS="trainy-npd-|$OLD_CONTROLLER-"
# Lines for fleetwatch.conf.
IMPORTED=''

import() {
  set_setting "$@"
  IMPORTED=$(printf %s "$IMPORTED" | sed "/^$1=/d" && echo "$1=$2")$'\n'
}

import_setting() {
  local name=$1 value=$2 is_on=false
  case $(tr '[:upper:]' '[:lower:]' <<<"$value") in
    true | yes | 1) is_on=true ;;
    false | no | 0 | '') ;;
    *) [[ $name != INSTALL_* ]] || fail "$3: $name must be true or false" ;;
  esac
  case $name in
    CUSTOMER) OLD_CUSTOMER=$value ;;
    NODE_HEALTH_MODE) OLD_MODE=$(set_setting "$@" && echo "$NODE_HEALTH_MODE") ;;
    METRICS_NAMESPACE | OTEL_NAMESPACE | NODE_HEALTH_NAMESPACE | DMESG_NAMESPACE)
      [[ $value =~ ^$DNS_LABEL$ ]] || fail "$3: $name must be a namespace's name"
      printf -v "OLD_$name" %s "$value"
      ;;
    INSTALL_METRICS | INSTALL_LOGS | INSTALL_EVENTS) import "${name#INSTALL_}" "$($is_on && echo install || echo off)" "$3" ;;
    INSTALL_DMESG) import KERNEL_LOGS "$($is_on && echo on || echo off)" "$3" ;;
    INSTALL_NODE_HEALTH) import "$name" $is_on "$3" ;;
    LOG_NAMESPACES) import NAMESPACES "$value" "$3" ;;
    # There this value stands for the vendor's own label, which is our default too.
    GPU_NODE_SELECTOR) [ "$value" = nvidia.com/gpu.present=true ] || import "$@" ;;
    KUBE_CONTEXT | GPU_VENDOR | EVENT_NAMESPACES | REMEDIATION_MODE | DRAIN_POLICY | DESIRED_HEALTHY | EXPECTED_GPUS | \
      RDMA_INTERFACES | IB_EXPECTED_ACTIVE_PORTS) [ -z "$value" ] || import "$@" ;;
    METRICS_ENDPOINT | LOGS_ENDPOINT | DMESG_IMAGE | MAX_SCRAPE_SIZE | GPU_SCRAPE_INTERVAL | NODE_HEALTH_CHART | *_CHART_VERSION) ;;
    *) fail "$3: a trainy-telemetry.conf has no setting $name" ;;
  esac
}

import_settings() {
  each_setting "$1" import_setting
  [[ $OLD_CUSTOMER =~ ^[a-z0-9][a-z0-9-]*$ ]] || fail "$1 must set CUSTOMER to the id that it was installed with"
  [ "$KERNEL_LOGS $INSTALL_NODE_HEALTH" != "off false" ] || import AGENT off "$1"
}

old_checks_namespace() {
  awk -v controller=$OLD_CONTROLLER '($3 == "trainy-npd" || $3 == controller) && !count++ {print $2}' <<<"$WORKLOADS"
}

has_old_checks() {
  exists daemonset -n "$OLD_NODE_HEALTH_NAMESPACE" trainy-npd || ! has_stopped "$OLD_NODE_HEALTH_NAMESPACE" "$OLD_CHECKS"
}

# Takes a setting, and a command that says whether the old part that it replaces runs.
must_replace() {
  "${@:2}" || return 0
  case ${!1} in
    off | false) fail "with $1=${!1}, nothing would replace ${*: -1}: change that setting, or remove ${*: -1} yourself" ;;
    # Or the old shipper would pass for the customer's own.
    auto) import "$1" install "$old_config" ;;
  esac
}

check_replacements() {
  local checks place
  list_workloads
  checks=$(old_checks_namespace)
  [ "${checks:-$OLD_NODE_HEALTH_NAMESPACE}" = "$OLD_NODE_HEALTH_NAMESPACE" ] ||
    fail "trainy-remediation runs in $checks: set NODE_HEALTH_NAMESPACE=$checks in $old_config"
  must_replace AGENT exists daemonset -n "$OLD_NODE_HEALTH_NAMESPACE" trainy-npd
  must_replace INSTALL_NODE_HEALTH exists daemonset -n "$OLD_NODE_HEALTH_NAMESPACE" trainy-npd
  must_replace KERNEL_LOGS exists daemonset -n "$OLD_DMESG_NAMESPACE" dmesg
  must_replace LOGS has_release "$OLD_OTEL_NAMESPACE" otel-central
  must_replace EVENTS has_release "$OLD_OTEL_NAMESPACE" otel-deployment-central
  ! has_resource $VMAGENTS || must_replace METRICS exists $VMAGENTS -n "$OLD_METRICS_NAMESPACE" "vmagent-$OLD_CUSTOMER"
  [ "$METRICS" = install ] || return 0
  # The old VMAgent scrapes every namespace.
  for place in $(running . "$GPU_EXPORTER|node-exporter|kube-state-metrics"); do
    ! is_scraped "${place%/*}" || continue
    import EXPORTER_NAMESPACES "${EXPORTER_NAMESPACES:+$EXPORTER_NAMESPACES,}${place%/*}" "$old_config"
  done
}

plan_takeover() {
  local repairs others=''
  ! has_resource $VMAGENTS || others=$(kube get $VMAGENTS -n "$OLD_METRICS_NAMESPACE" -o 'jsonpath={.items[*].metadata.name}')
  [[ " $others" != *" vmagent-"* || " $others " == *" vmagent-$OLD_CUSTOMER "* ]] ||
    fail "$old_config is for $OLD_CUSTOMER, but this cluster runs $others: check the file and the context"
  check_replacements
  # A file alone never starts cordoning.
  if exists deployment -n "$OLD_NODE_HEALTH_NAMESPACE" $OLD_CONTROLLER; then
    import NODE_HEALTH_MODE "$OLD_MODE" "$old_config"
    repairs=$(kube get nodes -o 'jsonpath={range .items[*]}{.metadata.name};{.spec.taints[*].key};{.metadata.annotations.trainy\.ai/hold}{"\n"}{end}' |
      awk -F';' '$2 ~ /trainy\.ai\/node-state/ && $3 != "true" {print $1}' | paste -sd' ' -)
    [ -z "$repairs" ] || fail "its controller is still repairing $repairs: wait, or make each yours to finish with" \
      "kubectl annotate node NODE trainy.ai/hold=true"
    check_settings
  fi
  say "From $old_config, $config gets:"
  printf %s "$IMPORTED" | sed 's/^/  /' >&2
}

save_imported_settings() {
  local text
  text=$(IMPORTED=$IMPORTED awk '
    BEGIN {count = split(ENVIRON["IMPORTED"], lines, "\n"); for (i = 1; i < count; i++) wanted[name(lines[i])] = lines[i]}
    function name(line) {sub(/=.*/, "", line); gsub(/[ \t]/, "", line); return toupper(line)}
    name($0) in wanted {print wanted[name($0)]; delete wanted[name($0)]; next}
    {print}
    END {for (i = 1; i < count; i++) if (name(lines[i]) in wanted) print lines[i]}' "$config")
  printf '%s\n' "$text" >"$config"
}

# Whether each node with a ready pod $2 in the namespace $1 has one of our $3 too. Sets LACKING and REPLACED.
covers() {
  local theirs ours
  theirs=$(nodes_running "$1" "$2") && ours=$(nodes_running "$SHIPPER_NAMESPACE" "$3") || return 1
  LACKING=$(lacks "$theirs" "$ours")
  REPLACED=$(awk 'NF {count++} END {print count + 0}' <<<"$theirs")
  [ -z "$LACKING" ]
}

agents_report() {
  ask_backend verify
  [ "$(answered agents)" -ge "$1" ] 2>/dev/null
}

runs_ours() {
  has_stopped "$1" "$2" || [ -n "$(nodes_running "$SHIPPER_NAMESPACE" "$3")" ]
}

keeps_running() {
  fail "$1, so $2 keeps running. See kubectl get pods -n $SHIPPER_NAMESPACE -o wide, and then run this again"
}

wait_for_daemonset() {
  LACKING=''
  wait_until covers "$@" || keeps_running "${3%-} is not ready on $LACKING" "$1/${2%-}"
}

wait_for_agents() {
  [ "$AGENT" = on ] || return 0
  wait_for_daemonset "$1" "$2" fleetwatch-agent-
  [ "$REPLACED" = 0 ] || wait_until agents_report "$REPLACED" || keeps_running "fewer than $REPLACED agents report to fleetwatch" "$1/${2%-}"
}

wait_for_replacements() {
  say "Waiting until our pods are ready wherever that install has one..."
  wait_for_agents "$OLD_NODE_HEALTH_NAMESPACE" trainy-npd-
  wait_for_agents "$OLD_DMESG_NAMESPACE" dmesg-
  [ "$LOGS" != install ] || wait_for_daemonset "$OLD_OTEL_NAMESPACE" otel-central- fleetwatch-logs-
  [ "$EVENTS" != install ] || wait_until runs_ours "$OLD_OTEL_NAMESPACE" otel-deployment-central- fleetwatch-events- ||
    keeps_running "fleetwatch-events is not ready" "the old install"
  [ "$METRICS" != install ] || wait_until runs_ours "$OLD_METRICS_NAMESPACE" "vmagent-vmagent-$OLD_CUSTOMER-" vmagent-fleetwatch- ||
    keeps_running "vmagent-fleetwatch is not ready" "the old install"
}

# Without hooks, since the operator's chart can have one that deletes every VMAgent.
remove_release() {
  ! has_release "$1" "$2" || helm_in "$1" uninstall "$2" --no-hooks >&2
}

# Its conditions stay on the nodes. Meanwhile the agents send faults straight to fleetwatch.
remove_old_checks() {
  remove_release "$OLD_NODE_HEALTH_NAMESPACE" trainy-remediation
  ! exists daemonset -n "$OLD_NODE_HEALTH_NAMESPACE" trainy-npd ||
    fail "$OLD_NODE_HEALTH_NAMESPACE/trainy-npd is not of the Helm release trainy-remediation: remove it and its controller, and run this again"
  wait_until has_stopped "$OLD_NODE_HEALTH_NAMESPACE" "$OLD_CHECKS" ||
    fail "pods of trainy-remediation still run in $OLD_NODE_HEALTH_NAMESPACE: run this again once they have stopped"
}

remove_old_shippers() {
  local user
  delete daemonset -n "$OLD_DMESG_NAMESPACE" dmesg --ignore-not-found
  remove_release "$OLD_OTEL_NAMESPACE" otel-central
  remove_release "$OLD_OTEL_NAMESPACE" otel-deployment-central
  ! has_resource $VMAGENTS || delete $VMAGENTS -n "$OLD_METRICS_NAMESPACE" "vmagent-$OLD_CUSTOMER" --ignore-not-found
  delete secret -n "$OLD_METRICS_NAMESPACE" vmagent-additional-scrape-configs --ignore-not-found
  has_release "$OLD_METRICS_NAMESPACE" victoria-metrics-operator && [ "$METRICS" = install ] || return 0
  user=$(operator_user)
  if [ -n "$user" ]; then
    say "Keeping the operator in $OLD_METRICS_NAMESPACE, since $user depends on it."
  else
    # vmagent runs on without an operator.
    remove_release "$OLD_METRICS_NAMESPACE" victoria-metrics-operator
    install_operator
  fi
}
