# shellcheck shell=bash
# Talks to the cluster. All that is made carries the label $OURS.

kube() { kubectl --context "$KUBE_CONTEXT" "$@"; }
helm_in() { helm --kube-context "$KUBE_CONTEXT" --namespace "$@"; }

connect() {
  command -v kubectl >/dev/null || fail "kubectl is not installed"
  command -v helm >/dev/null || fail "helm is not installed"
  # Pinned, so that switching contexts in another terminal cannot split a run over two clusters.
  [ -n "$KUBE_CONTEXT" ] || KUBE_CONTEXT=$(kubectl config current-context) || fail "set KUBE_CONTEXT in $config"
  local owner
  owner=$(kube get secrets --all-namespaces -l "$OURS" -o 'jsonpath={.items[*].metadata.annotations.fleetwatch/cluster}') ||
    fail "cannot read the cluster of the context $KUBE_CONTEXT"
  owner=${owner%% *}
  [ "${owner:-$CLUSTER}" = "$CLUSTER" ] ||
    fail "the context $KUBE_CONTEXT ships as $owner, and this bundle is for $CLUSTER: check the context, or uninstall with the other bundle"
  KUBE_VERSION=$(kube get --raw /version | sed -n 's/.*"gitVersion": *"v\([0-9]*\.[0-9]*\.[0-9]*\).*/\1/p')
  say "Cluster $CLUSTER, context $KUBE_CONTEXT"
}

# Takes what `kubectl get` does.
exists() {
  local found
  found=$(kube get "$@" --ignore-not-found -o name) || fail "cannot look for $*"
  [ -n "$found" ]
}

has_resource() {
  exists customresourcedefinition "$1"
}

has_release() {
  exists secrets -n "$1" -l "owner=helm,name=$2"
}

has_admission_policies() {
  [ "$(cut -d. -f2 <<<"$KUBE_VERSION")" -ge 30 ]
}

# On the server's side, so that no annotation keeps a second copy of a secret.
apply() {
  kube apply --server-side --force-conflicts --field-manager fleetwatch-install -f -
}

delete() {
  if $dry_run; then kube delete --dry-run=client "$@"; else kube delete --timeout "${wait_seconds}s" "$@"; fi 2>&1 |
    sed '/^No resources found/d' >&2
}

# Runs a command until it succeeds, for at most --wait.
wait_until() {
  local deadline=$((SECONDS + wait_seconds))
  until "$@"; do
    [ $SECONDS -lt $deadline ] || return 1
    sleep 2
  done
}

# The nodes that have a ready pod in the namespace $1 whose name starts with the pattern $2.
nodes_running() {
  local pods
  pods=$(kube get pods -n "$1" -o \
    'jsonpath={range .items[*]}{.metadata.name} {.spec.nodeName} {.status.conditions[?(@.type=="Ready")].status}{"\n"}{end}') || return 1
  awk -v start="$2" '$1 ~ "^(" start ")" && $3 == "True" {print $2}' <<<"$pods" | sort -u
}

# A dead node's pods stay until it is back, but not as ready.
has_stopped() {
  local nodes
  nodes=$(nodes_running "$@") && [ -z "$nodes" ]
}

# One that exists keeps its labels, so it is not ours to delete and its pod security level stands.
ensure_namespace() {
  if [ "$(kube get namespace "$1" --ignore-not-found -o 'jsonpath={.status.phase}')" = Terminating ]; then
    say "Waiting until the namespace $1 has been deleted..."
    kube wait --for delete --timeout "${wait_seconds}s" namespace "$1" >/dev/null || fail "the namespace $1 is still being deleted"
  fi
  exists namespace "$1" || apply >&2 <<YAML
{apiVersion: v1, kind: Namespace, metadata: {name: '$1', labels: {${OURS/=/: }, pod-security.kubernetes.io/enforce: $2}}}
YAML
}

# Takes a namespace, a name, a type, and the data as a YAML map in base64.
put_secret() {
  apply >&2 <<YAML
apiVersion: v1
kind: Secret
metadata: {name: $2, namespace: '$1', labels: {${OURS/=/: }}, annotations: {fleetwatch/cluster: '$CLUSTER'}}
type: $3
data: $4
YAML
}

encoded() {
  printf "'%s'" "$(printf %s "$1" | base64 | tr -d '\n')"
}

# Prints the objects of KINDS that someone made by hand: they have no owner and are not ours.
made_by_others() {
  kube get "$@" --no-headers -o \
    'custom-columns=K:.kind,N:.metadata.name,O:.metadata.ownerReferences[*].kind,M:.metadata.labels.app\.kubernetes\.io/managed-by' |
    awk '$3 == "<none>" && $4 != "fleetwatch-install" {print $1 "/" $2}'
}

# The first ten of the sorted lines $1 that are not among $2.
lacks() {
  comm -23 <(echo "$1") <(echo "$2") | awk 'NF && ++count <= 10' | paste -sd' ' -
}
