# shellcheck shell=bash disable=SC2034 # Other parts read the settings.
# Reads fleetwatch.conf. Values end up inside YAML, so each is quoted there or matches a pattern that admits no syntax.

DNS_LABEL='[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?'
REQUIRED='CLUSTER INGEST_URL TOKEN GPU_VENDOR NAMESPACES METRICS LOGS EVENTS KERNEL_LOGS SHIPPER_NAMESPACE'
CONTROLLER_SECRETS='REMEDIATION_TOKEN PROVIDER_WEBHOOK_URL PROVIDER_WEBHOOK_SECRET'

KUBE_CONTEXT='' WORKLOAD_NAMESPACES='' EXPORTER_NAMESPACES='' EVENT_NAMESPACES='' AGENT='' INSTALL_NODE_HEALTH=true NODE_HEALTH_MODE=detect
GPU_SCRAPE_INTERVAL=30s STORAGE_CLASS='' METRICS_QUEUE_GIB=20 PROXY='' CA_FILE='' CONDITION_PREFIX=trainy.ai
IMAGE_REPOSITORY='' IMAGE_TAG='' IMAGE_MIRROR='' PULL_SECRET='' COLLECTOR_IMAGE='' CURL_IMAGE=''
OPERATOR_REPOSITORY=https://victoriametrics.github.io/helm-charts OPERATOR_CHART=victoria-metrics-operator OPERATOR_VERSION=0.67.2
REMEDIATION_TOKEN='' PROVIDER_WEBHOOK_URL='' PROVIDER_WEBHOOK_SECRET=''
# The names of those that a file has set.
GIVEN=' '

is_given() {
  [[ $GIVEN == *" $1 "* ]]
}

# Whether the chart passes it on to the agent and the controller. Only those are in capitals in its schema.
is_program_setting() {
  grep -q "\"$1\"" "$here/chart/values.schema.json"
}

# Sets `pattern` and `expected`.
describe_setting() {
  local namespaces="($DNS_LABEL(,$DNS_LABEL)*)?" image='[a-z0-9][A-Za-z0-9._:/-]*'
  case $1 in
    CLUSTER) pattern='[a-z0-9][a-z0-9-]*' expected="the cluster's id" ;;
    INGEST_URL) pattern='https?://[][A-Za-z0-9._~:/%-]+' expected='an http or https URL' ;;
    TOKEN) pattern='[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+){2}' expected='the token, on one line' ;;
    GPU_VENDOR) pattern='nvidia|amd' expected='nvidia or amd' ;;
    NAMESPACES | EXPORTER_NAMESPACES | EVENT_NAMESPACES) pattern=$namespaces expected='names separated by commas, with no wildcards' ;;
    WORKLOAD_NAMESPACES) pattern="\\*|$namespaces" expected='names separated by commas, or *' ;;
    METRICS | LOGS | EVENTS) pattern='auto|install|existing|off' expected='auto, install, existing or off' ;;
    AGENT | KERNEL_LOGS) pattern='on|off' expected='on or off' ;;
    INSTALL_NODE_HEALTH) pattern='true|false' expected='true or false' ;;
    NODE_HEALTH_MODE) pattern='detect|remediate' expected='detect or remediate' ;;
    REMEDIATION_MODE) pattern='provider|incluster' expected='Provider or InCluster' ;;
    DRAIN_POLICY) pattern='auto|askapproval|never' expected='auto, askApproval or never' ;;
    EXPECTED_GPUS | IB_EXPECTED_ACTIVE_PORTS | DESIRED_HEALTHY) pattern='[0-9]{0,7}' expected='a whole number' ;;
    CONDITION_PREFIX) pattern="$DNS_LABEL(\\.$DNS_LABEL)*" expected='a domain, such as example.com' ;;
    GPU_SCRAPE_INTERVAL) pattern='[1-9][0-9]?s' expected='1s to 99s' ;;
    STORAGE_CLASS) pattern='[a-z0-9.-]*' expected="a storage class's name" ;;
    METRICS_QUEUE_GIB) pattern='[1-9][0-9]{0,3}' expected='a whole number' ;;
    SHIPPER_NAMESPACE) pattern=$DNS_LABEL expected="a namespace's name" ;;
    PROXY | OPERATOR_REPOSITORY) pattern='(https?://[^ ]+)?' expected='an http or https URL, or nothing' ;;
    OPERATOR_CHART | OPERATOR_VERSION) pattern='[^-].*' expected='what helm takes' ;;
    IMAGE_REPOSITORY | IMAGE_MIRROR) pattern='([a-z0-9][a-z0-9._-]*(:[0-9]+)?(/[a-z0-9._-]+)*)?' expected='a registry and a path, with no https://' ;;
    IMAGE_TAG) pattern='[A-Za-z0-9._-]*' expected="an image's tag" ;;
    PULL_SECRET) pattern="($DNS_LABEL/[a-z0-9.-]+)?" expected='NAMESPACE/NAME' ;;
    # DMESG_IMAGE is in the files of earlier bundles, and has no effect.
    COLLECTOR_IMAGE | CURL_IMAGE | DMESG_IMAGE) pattern="($image(@sha256:[0-9a-f]+)?)?" expected='an image' ;;
    *)
      pattern='[^[:cntrl:]]*' expected='plain text'
      [[ " KUBE_CONTEXT CA_FILE $CONTROLLER_SECRETS " == *" $1 "* ]] || is_program_setting "$1"
      ;;
  esac
}

# Takes a name, a value, and where they stand.
set_setting() {
  local name=$1 value=$2 pattern expected
  [ "$name" != CUSTOMER ] || fail "$3: this is a trainy-telemetry.conf, which goes after --take-over"
  describe_setting "$name" || fail "$3: there is no setting $name"
  case $name in
    GPU_VENDOR | METRICS | LOGS | EVENTS | AGENT | KERNEL_LOGS | INSTALL_NODE_HEALTH | *_MODE | DRAIN_POLICY)
      value=$(tr '[:upper:]' '[:lower:]' <<<"$value")
      ;;
    NAMESPACES | WORKLOAD_NAMESPACES | EXPORTER_NAMESPACES | EVENT_NAMESPACES)
      value=$(tr '[:upper:],' '[:lower:] ' <<<"$value" | awk -v OFS=, '{$1 = $1; print}' | sed 's/^,*$//')
      ;;
    INGEST_URL | IMAGE_REPOSITORY | IMAGE_MIRROR | CONDITION_PREFIX) value=${value%/} ;;
  esac
  [[ $value =~ ^($pattern)$ ]] || fail "$3: $name must be $expected"
  is_given "$name" || GIVEN+="$name "
  printf -v "$name" %s "$value"
}

# Calls the function $2 with each name, value and place in the file $1.
each_setting() {
  [ -f "$1" ] && [ -r "$1" ] || fail "cannot read $1"
  local line name value number=0 seen=' '
  local blank='^[[:space:]]*(#|$)' setting='^[[:space:]]*(export[[:space:]]+)?([A-Za-z][A-Za-z0-9_]*)[[:space:]]*=(.*)$'
  local quoted="^[[:space:]]*(\"([^\"]*)\"|'([^']*)')[[:space:]]*(#.*)?\$"
  while IFS= read -r line || [ -n "$line" ]; do
    number=$((number + 1))
    line=${line#$'\xef\xbb\xbf'}
    [[ ! $line =~ $blank ]] || continue
    [[ $line =~ $setting ]] || fail "$1, line $number: write NAME=value"
    value=${BASH_REMATCH[3]}
    name=$(tr '[:lower:]' '[:upper:]' <<<"${BASH_REMATCH[2]}")
    if [[ $value =~ $quoted ]]; then
      value=${BASH_REMATCH[2]}${BASH_REMATCH[3]}
    else
      value=$(sed -e 's/[[:space:]]#.*//' -e 's/^[[:space:]]*//' -e 's/[[:space:]]*$//' <<<"$value")
      [[ $value != [\"\']* ]] || fail "$1, line $number: put one pair of quotes around all of $name's value, or none"
    fi
    [[ $seen != *" $name "* ]] || fail "$1, line $number: $name is set twice"
    seen+="$name "
    "$2" "$name" "$value" "$1, line $number"
  done <"$1"
}

read_settings() {
  each_setting "$1" set_setting
  local name
  for name in $REQUIRED; do
    is_given "$name" || fail "$1 does not set $name"
  done
  # Whoever turned the kernel log off has not agreed to a privileged container.
  AGENT=${AGENT:-$KERNEL_LOGS}
  # Earlier bundles pinned this one, whose event watches can end unnoticed.
  [ "$COLLECTOR_IMAGE" != docker.io/otel/opentelemetry-collector-k8s:0.136.0 ] || COLLECTOR_IMAGE=''
  [[ $CA_FILE != \~/* ]] || CA_FILE=$HOME/${CA_FILE#*/}
  [[ $CA_FILE == /* || -z $CA_FILE ]] || CA_FILE=$(dirname "$1")/$CA_FILE
}

check_settings() {
  [ "$AGENT $KERNEL_LOGS" != "off on" ] || fail "the agent ships the kernel log: set KERNEL_LOGS=off too, or AGENT=on"
  [ "$NODE_HEALTH_MODE" = detect ] || [ "$AGENT $INSTALL_NODE_HEALTH" = "on true" ] ||
    fail "the controller acts on the agent's conditions: NODE_HEALTH_MODE=remediate needs AGENT=on and INSTALL_NODE_HEALTH=true"
  [[ $GPU_VENDOR != amd || ${GPU_NODE_SELECTOR:-} != *nvidia.com/* ]] || ! is_given GPU_NODE_SELECTOR ||
    fail "GPU_VENDOR is amd, so GPU_NODE_SELECTOR must not be a label of NVIDIA's"
  [ -z "$CA_FILE" ] || grep -qs 'BEGIN CERTIFICATE' "$CA_FILE" || fail "CA_FILE: $CA_FILE is no file of certificates in PEM"
  [ -z "$CA_FILE" ] || ! grep -q 'PRIVATE KEY' "$CA_FILE" || fail "CA_FILE: $CA_FILE holds a private key, which must not go into the cluster"
  [ "$SHIPPER_NAMESPACE" != "$CONTROLLER_NAMESPACE" ] || fail "$CONTROLLER_NAMESPACE is for the controller alone"
}
