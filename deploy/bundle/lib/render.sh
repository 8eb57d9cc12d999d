# shellcheck shell=bash disable=SC2034,SC2153 # Snippets read variables by name.
# Turns the settings, and what preflight found, into the chart's values and manifests, and fills in the snippets.

OURS=app.kubernetes.io/managed-by=fleetwatch-install
CONTROLLER_NAMESPACE=fleetwatch-remediator

# What preflight may change.
SETS_CONDITIONS=true HAS_GPU_JOB=true USES_DOCKER=false ISOLATED_EXPORTERS='' SNIPPETS=''

quoted() {
  printf "'%s'" "$(printf %s "$1" | sed "s/'/''/g")"
}

# The items of a YAML list, from words between commas or spaces.
items() {
  tr -s ', ' '\n' <<<"$1" | awk 'NF && !seen[$0]++ {printf "%s\"%s\"", (count++ ? ", " : ""), $0}'
}

is() {
  if [ "$1" = "$2" ]; then echo true; else echo false; fi
}

# A dmesg DaemonSet goes on shipping until the agent has taken its place.
listed_namespaces() {
  if [ "$KERNEL_LOGS" = on ]; then echo "$NAMESPACES,dmesg-logging"; else echo "$NAMESPACES"; fi
}

has_controller_secrets() {
  [ -n "$REMEDIATION_TOKEN$PROVIDER_WEBHOOK_URL$PROVIDER_WEBHOOK_SECRET" ]
}

values() {
  local name settings='' images=''
  for name in $GIVEN; do
    ! is_program_setting "$name" || settings+="$name: $(quoted "${!name}"), "
  done
  [ -z "$IMAGE_REPOSITORY" ] || images+="repository: '$IMAGE_REPOSITORY', "
  [ -z "$IMAGE_TAG" ] || images+="tag: '$IMAGE_TAG', "
  cat <<YAML
cluster: '$CLUSTER'
ingestUrl: '$INGEST_URL'
gpuVendor: $GPU_VENDOR
namespaces: [$(items "$(listed_namespaces)")]
workloadNamespaces: [$(items "$WORKLOAD_NAMESPACES")]
exporterNamespaces: [$(items "$EXPORTER_NAMESPACES")]
eventNamespaces: [$(items "$EVENT_NAMESPACES")]
nodeHealthMode: $NODE_HEALTH_MODE
settings: {${settings%, }}
agent:
  enabled: $(is "$AGENT" on)
  conditions: $(is "$INSTALL_NODE_HEALTH $SETS_CONDITIONS" 'true true')
  kernelLogs: $(is "$KERNEL_LOGS" on)
remediator: {secret: '$(! has_controller_secrets || echo fleetwatch-remediator)'}
metrics:
  enabled: $(is "$METRICS" install)
  gpuJob: $HAS_GPU_JOB
  gpuScrapeInterval: $GPU_SCRAPE_INTERVAL
  queueGiB: $METRICS_QUEUE_GIB
  allPodNames: $(if is_given WORKLOAD_NAMESPACES; then echo false; else echo true; fi)
  isolatedExporters: [${ISOLATED_EXPORTERS%, }]
logs: {enabled: $(is "$LOGS" install), docker: $USES_DOCKER}
events: {enabled: $(is "$EVENTS" install)}
storage: {persistent: $(is "${STORAGE_CLASS:+set}" set), class: '$STORAGE_CLASS'}
images: {${images}mirror: '$IMAGE_MIRROR', pullSecrets: [${PULL_SECRET:+fleetwatch-pull}], collector: '$COLLECTOR_IMAGE', curl: '$CURL_IMAGE'}
proxy: $(quoted "$PROXY")
YAML
  [ -z "$CA_FILE" ] || { echo 'ca: |' && tr -d '\r' <"$CA_FILE" | awk '{$1 = $1; print "  " $0}'; }
}

# Renders the chart. The first argument is more labels, the second a question for the probe, and the rest are helm's.
template() {
  local checksum
  checksum=$(echo "$TOKEN $REMEDIATION_TOKEN $PROVIDER_WEBHOOK_URL $PROVIDER_WEBHOOK_SECRET" | cksum | cut -d' ' -f1)
  {
    values
    echo "installer: {labels: {${OURS/=/: }$1}, secretsChecksum: '$checksum', question: '$2', gpuNodes: [$(items "$GPU_NODES")]}"
  } | helm template fleetwatch "$here/chart" --namespace "$SHIPPER_NAMESPACE" --kube-version "$KUBE_VERSION" --values - "${@:3}"
}

# Sets MANIFESTS and REVISION, which changes with anything that is installed, and so marks what an earlier run left behind.
render_manifests() {
  REVISION=r$({ values && find "$here/chart" -type f -exec cat {} +; } | cksum | cut -d' ' -f1)
  MANIFESTS=$(template ", fleetwatch/revision: $REVISION" '')
}

# @NAME@ becomes the value of NAME.
print_snippets() {
  local file text name placeholder='@([A-Z_]+)@' NAMESPACE_LIST LOG_IS_UNLISTED differs='resource.attributes["k8s.namespace.name"] != '
  NAMESPACE_LIST=$(items "$(listed_namespaces),$SHIPPER_NAMESPACE")
  LOG_IS_UNLISTED=$differs${NAMESPACE_LIST//, / and $differs}
  for file in "$@"; do
    text=$(<"$file")
    while [[ $text =~ $placeholder ]]; do
      name=${BASH_REMATCH[1]}
      text=${text//@$name@/${!name}}
    done
    printf -- '---\n%s\n' "$text"
  done
}

print_needed_snippets() {
  [ -n "$SNIPPETS" ] || return 0
  say "Add these settings to what the cluster already runs. TOKEN is in $config."
  local name
  for name in $SNIPPETS; do print_snippets "$here/snippets/$name.yaml"; done
}
