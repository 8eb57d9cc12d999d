# shellcheck shell=bash disable=SC2034 # The chart's values read what this sets.
# Installs and removes. Apart from an install that it takes over, it deletes nothing without the label $OURS.

REMEDIATIONS=noderemediations.fleetwatch.trainy.ai
POOLS=nodepools.fleetwatch.trainy.ai

refuse_helm_release() {
  ! exists daemonsets,deployments --all-namespaces \
    -l 'app.kubernetes.io/managed-by=Helm,app.kubernetes.io/part-of=fleetwatch-cluster' ||
    fail "Helm has installed this chart here: change it with helm upgrade or helm uninstall. --values and --verify still work"
}

put_pull_secret() {
  [ -n "$PULL_SECRET" ] || return 0
  local data
  data=$(kube get secret -n "${PULL_SECRET%/*}" "${PULL_SECRET#*/}" -o 'jsonpath={.data.\.dockerconfigjson}') && [ -n "$data" ] ||
    fail "PULL_SECRET: $PULL_SECRET is no Secret of the type kubernetes.io/dockerconfigjson"
  put_secret "$1" fleetwatch-pull kubernetes.io/dockerconfigjson "{.dockerconfigjson: '$data'}"
}

put_token() {
  put_secret "$SHIPPER_NAMESPACE" "$1" Opaque "{token: $(encoded "$TOKEN")}"
}

# Where the shippers run, or else where they will.
installed_namespace() {
  local found
  found=$(kube get secrets --all-namespaces -l "$OURS" --field-selector metadata.name=fleetwatch-token -o 'jsonpath={.items[*].metadata.namespace}')
  found=${found%% *}
  echo "${found:-$SHIPPER_NAMESPACE}"
}

prepare_namespace() {
  [ "$(installed_namespace)" = "$SHIPPER_NAMESPACE" ] ||
    fail "the shippers run in $(installed_namespace): uninstall them before changing SHIPPER_NAMESPACE"
  # Reading a node's devices or log files is above the baseline level.
  ensure_namespace "$SHIPPER_NAMESPACE" privileged
  put_pull_secret "$SHIPPER_NAMESPACE"
}

prepare_controller_namespace() {
  local name data=''
  ensure_namespace "$CONTROLLER_NAMESPACE" baseline
  put_pull_secret "$CONTROLLER_NAMESPACE"
  for name in $CONTROLLER_SECRETS; do data+="$name: $(encoded "${!name}"), "; done
  put_secret "$CONTROLLER_NAMESPACE" fleetwatch-remediator Opaque "{${data%, }}"
}

apply_chart() {
  render_manifests
  [ "$NODE_HEALTH_MODE" = detect ] || prepare_controller_namespace
  [[ $MANIFESTS != *kind:* ]] || apply <<<"$MANIFESTS" >&2
}

install() {
  put_token fleetwatch-token
  [ "$METRICS" != install ] || has_their_operator || install_operator
  [ "$NODE_HEALTH_MODE" = remediate ] || release_nodes
  if [ -n "$old_config" ]; then
    save_imported_settings
    if has_old_checks; then SETS_CONDITIONS=false NODE_HEALTH_MODE=detect apply_chart; else apply_chart; fi
    wait_for_replacements
    remove_old_checks
  fi
  local wrote
  wrote=$(prefix_in_use)
  apply_chart
  ! exists daemonsets -n dmesg-logging -l "$OURS" || [ "$KERNEL_LOGS" = off ] || wait_for_agents dmesg-logging dmesg-
  remove "$OURS,fleetwatch/revision,fleetwatch/revision!=$REVISION"
  [ "$NODE_HEALTH_MODE" = remediate ] || delete secrets -n "$CONTROLLER_NAMESPACE" -l "$OURS"
  [ "$wrote" = "$(prefix_in_use)" ] || remove_conditions "$wrote"
  [ -z "$old_config" ] || remove_old_shippers
  [ "$METRICS" = install ] || remove_operator
}

# Deletes the workloads and settings that match a selector. The VMAgent goes first, while its operator can release it,
# and the admission policies after the rights that they limit.
remove() {
  local kinds=daemonsets,deployments,pods,configmaps,secrets,serviceaccounts,networkpolicies,rolebindings,roles,clusterrolebindings,clusterroles
  ! has_resource $VMAGENTS || kinds=$VMAGENTS,$kinds
  ! has_admission_policies || kinds+=,validatingadmissionpolicybindings,validatingadmissionpolicies
  delete "$kinds" --all-namespaces -l "$1"
}

repairs_in_hand() {
  kube get $REMEDIATIONS -o 'jsonpath={range .items[?(@.metadata.finalizers)]}{.metadata.name} {end}'
}

has_released_all() {
  local nodes
  nodes=$(repairs_in_hand) && [ -z "$nodes" ]
}

# A controller that is simply deleted leaves its taints on nodes, so it first runs with NODE_HEALTH_MODE=detect.
release_nodes() {
  exists deployments -n "$CONTROLLER_NAMESPACE" -l "$OURS" && has_resource $REMEDIATIONS || return 0
  local nodes node
  nodes=$(repairs_in_hand)
  [ -n "$nodes" ] || return 0
  say "The controller must first let go of ${nodes% }."
  ! $dry_run || return 0
  kube patch configmap -n "$CONTROLLER_NAMESPACE" fleetwatch-remediator --type merge -p '{"data":{"NODE_HEALTH_MODE":"detect"}}' >/dev/null
  kube rollout restart deployment -n "$CONTROLLER_NAMESPACE" fleetwatch-remediator >/dev/null
  wait_until has_released_all || fail "it has not: see kubectl logs -n $CONTROLLER_NAMESPACE deployment/fleetwatch-remediator, and run this again"
  for node in $nodes; do
    [ -z "$(kube get node "$node" --ignore-not-found -o 'jsonpath={.spec.unschedulable}')" ] || warn "$node stays cordoned"
  done
}

# That of the conditions that our agents write, if they write any.
prefix_in_use() {
  kube get configmaps -n "$SHIPPER_NAMESPACE" -l "$OURS" -o \
    'jsonpath={.items[?(@.data.INSTALL_NODE_HEALTH=="true")].data.CONDITION_PREFIX}'
}

# Nothing would ever clear one that is left. Another program's checks keep theirs.
remove_conditions() {
  [ -n "$1" ] && ! $dry_run && ! has_old_checks || return 0
  local node patch
  kube get nodes -o 'jsonpath={range .items[*]}{.metadata.name} {.status.conditions[*].type}{"\n"}{end}' |
    awk -v prefix="$1/" '{
      patch = ""
      for (i = 2; i <= NF; i++) if (index($i, prefix) == 1) patch = patch ",{\"type\":\"" $i "\",\"$patch\":\"delete\"}"
      if (patch) print $1, substr(patch, 2)
    }' |
    while read -r node patch; do
      kube patch node "$node" --subresource status -p "{\"status\":{\"conditions\":[$patch]}}" >/dev/null
    done
}

remove_namespaces() {
  local kinds namespace namespaces others
  namespaces=$(kube get namespaces -l "$OURS" --field-selector status.phase=Active -o 'jsonpath={.items[*].metadata.name}')
  # An extension's API that is down fails the listing, but leaves the rest of it good.
  kinds=$({ kube api-resources --namespaced --verbs list,delete -o name || true; } | grep -Ev '^(events|endpoints|leases)(\.|$)' | paste -sd, -)
  for namespace in $namespaces; do
    if $dry_run; then
      say "The namespace $namespace would be deleted, unless it holds something of yours."
      continue
    fi
    others=$(made_by_others "$kinds" -n "$namespace" | sed -e '/^ServiceAccount\/default$/d' -e '/^ConfigMap\/kube-root-ca.crt$/d')
    if [ -n "$others" ]; then
      say "Keeping the namespace $namespace, since it holds ${others%%$'\n'*}."
    else
      delete namespace "$namespace" --wait=false
    fi
  done
}

uninstall() {
  refuse_helm_release
  SHIPPER_NAMESPACE=$(installed_namespace)
  local wrote
  wrote=$(prefix_in_use)
  release_nodes
  remove "$OURS"
  remove_conditions "$wrote"
  remove_operator
  delete persistentvolumeclaims --all-namespaces -l "$OURS"
  if has_resource $POOLS && exists $POOLS; then
    say "Keeping the controller's CRDs, since you have a NodePool."
  else
    delete customresourcedefinitions -l "$OURS"
  fi
  remove_namespaces
  $dry_run || say "Uninstalled. Nodes keep /var/lib/fleetwatch-logs and /var/lib/fleetwatch-agent, which you may delete."
}
