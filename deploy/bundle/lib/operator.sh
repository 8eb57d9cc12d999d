# shellcheck shell=bash
# The VictoriaMetrics operator, a Helm release of its own. Its chart leaves its CRDs behind when it is uninstalled.

RELEASE=fleetwatch-operator
OPERATOR_GROUP=operator.victoriametrics.com
VMAGENTS=vmagents.$OPERATOR_GROUP

operator_crds() {
  kube get customresourcedefinitions -o name | sed -n "s#^.*/\\(.*\\.$OPERATOR_GROUP\\)\$#\\1#p"
}

# The first object that somebody else needs an operator for.
operator_user() {
  local kinds users
  kinds=$(operator_crds | paste -sd, -)
  users=${kinds:+$(made_by_others "$kinds" --all-namespaces)} || return 1
  echo "${users%%$'\n'*}"
}

has_their_operator() {
  ! has_release "$SHIPPER_NAMESPACE" $RELEASE && has_resource $VMAGENTS && [ -n "$(running Deployment victoriametrics/operator)" ]
}

check_operator() {
  if has_their_operator; then
    say "Using the cluster's own VictoriaMetrics operator. It must watch $SHIPPER_NAMESPACE."
  elif ! has_release "$SHIPPER_NAMESPACE" $RELEASE; then
    local user
    user=$(operator_user)
    [ -z "$user" ] || fail "the cluster has $user but no VictoriaMetrics operator, and ours would start it: start yours, or delete it"
  fi
}

# `kubectl wait` fails on a CRD that has no conditions yet.
is_established() {
  [[ $(kube get customresourcedefinition $VMAGENTS -o 'jsonpath={.status.conditions}') == *'"True","type":"Established"'* ]]
}

install_operator() {
  local crds monitors
  # An interrupted run leaves the release locked.
  delete secrets -n "$SHIPPER_NAMESPACE" -l "owner=helm,name=$RELEASE,status in (pending-install,pending-upgrade)"
  crds=$(operator_crds)
  if [ -n "$crds" ] && ! has_release "$SHIPPER_NAMESPACE" $RELEASE; then
    # Helm takes over only what is marked as its release's.
    # shellcheck disable=SC2086
    kube annotate --overwrite customresourcedefinition $crds meta.helm.sh/release-name=$RELEASE \
      "meta.helm.sh/release-namespace=$SHIPPER_NAMESPACE" --field-manager helm >/dev/null
    # shellcheck disable=SC2086
    kube label --overwrite customresourcedefinition $crds app.kubernetes.io/managed-by=Helm --field-manager helm >/dev/null
  fi
  # The operator looks for this CRD only at its start, and a changed annotation restarts it.
  monitors=$(kube get customresourcedefinition servicemonitors.monitoring.coreos.com --ignore-not-found -o 'jsonpath={.metadata.uid}')
  helm_in "$SHIPPER_NAMESPACE" upgrade --install $RELEASE "$OPERATOR_CHART" ${OPERATOR_REPOSITORY:+--repo "$OPERATOR_REPOSITORY"} \
    --version "$OPERATOR_VERSION" --values "$here/operator-values.yaml" --values - >/dev/null <<YAML
annotations: {fleetwatch/servicemonitors: '${monitors:-none}'}
global: {image: {registry: '$IMAGE_MIRROR'}, imagePullSecrets: [${PULL_SECRET:+"{name: fleetwatch-pull}"}]}
YAML
  wait_until is_established || fail "the API server has not accepted the operator's CRDs"
  say "Installed the VictoriaMetrics operator as the Helm release $RELEASE."
}

remove_operator() {
  has_release "$SHIPPER_NAMESPACE" $RELEASE || return 0
  local user crds
  user=$(operator_user)
  if [ -n "$user" ]; then
    say "Keeping the VictoriaMetrics operator, since $user now depends on it."
  elif $dry_run; then
    say "The Helm release $RELEASE would be uninstalled, with its CRDs."
  else
    # First, while the operator can still release their objects.
    crds=$(operator_crds)
    # shellcheck disable=SC2086
    [ -z "$crds" ] || kube delete --timeout "${wait_seconds}s" customresourcedefinition $crds >/dev/null
    helm_in "$SHIPPER_NAMESPACE" uninstall $RELEASE --wait --timeout "${wait_seconds}s" >/dev/null
    say "Removed the VictoriaMetrics operator and its CRDs."
  fi
}
