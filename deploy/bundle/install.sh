#!/usr/bin/env bash
# Checks a cluster, applies chart/ to it, and verifies the result. Written for bash 3.2, which is what macOS has.
# shellcheck source-path=SCRIPTDIR
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)

usage() {
  cat <<'TEXT'
Usage: ./install.sh [--dry-run | --verify | --snippets | --values | --uninstall] [options]

With no action, checks the cluster and installs what fleetwatch.conf asks for. Safe to run again.

  --dry-run         check the cluster and print the manifests; change nothing
  --verify          ask fleetwatch whether a fault on each node would page
  --snippets        print the settings for shippers and exporters that you run yourself
  --values          check the cluster and print the chart's values, to install it with Helm yourself
  --uninstall       remove what this script made; with --dry-run, only list it

  --take-over FILE  copy the settings of this trainy-telemetry.conf, and replace that install
  --config FILE     [default: fleetwatch.conf beside this script]
  --wait SECONDS    how long to wait for a pod or for data [default: 300]
  --ignore-backend  install even if fleetwatch does not accept this cluster yet
TEXT
}

say() { printf '%s\n' "$*" >&2; }
warn() { say "warning: $*"; }
fail() {
  say "error: $*"
  exit 1
}

source "$here/lib/settings.sh"
source "$here/lib/render.sh"
source "$here/lib/kubernetes.sh"
source "$here/lib/preflight.sh"
source "$here/lib/backend.sh"
source "$here/lib/operator.sh"
source "$here/lib/takeover.sh"
source "$here/lib/cluster.sh"

action=install dry_run=false ignore_backend=false config=$here/fleetwatch.conf old_config='' wait_seconds=300
while [ $# -gt 0 ]; do
  case $1 in
    --verify | --snippets | --values | --uninstall)
      [ "$action" = install ] || fail "--$action and $1 do not go together"
      action=${1#--}
      ;;
    --dry-run) dry_run=true ;;
    --ignore-backend) ignore_backend=true ;;
    --config | --take-over | --wait)
      [ -n "${2:-}" ] || fail "$1 needs a value"
      case $1 in --config) config=$2 ;; --take-over) old_config=$2 ;; --wait) wait_seconds=$2 ;; esac
      shift
      ;;
    -h | --help) usage && exit ;;
    *) fail "unknown argument $1: see --help" ;;
  esac
  shift
done
[[ $wait_seconds =~ ^[1-9][0-9]{0,5}$ ]] || fail "--wait takes a number of seconds, not '$wait_seconds'"
[ "$action $dry_run" != "verify true" ] || fail "--verify starts a pod, so it has no dry run"
[ -z "$old_config" ] || [ "$action" = install ] || fail "--$action and --take-over do not go together"

read_settings "$config"
[ -z "$old_config" ] || import_settings "$old_config"
check_settings

case $action in
  snippets)
    print_snippets "$here"/snippets/*
    ;;
  values)
    connect
    preflight
    values
    ;;
  uninstall)
    connect
    uninstall
    ;;
  verify)
    connect
    verify
    ;;
  install)
    connect
    refuse_helm_release
    [ -z "$old_config" ] || plan_takeover
    preflight
    render_manifests
    if $dry_run; then
      printf '%s\n' "$MANIFESTS"
      print_needed_snippets
      say "Dry run: nothing was changed. The egress address was not checked, since that takes a pod."
      exit
    fi
    prepare_namespace
    check_backend
    install
    print_needed_snippets
    say "Done. Confirm that a fault would page with ./install.sh --verify"
    ;;
esac
