# shellcheck shell=bash disable=SC2034
# What the other scripts share. They source it from the repository's root.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/fleetwatch
tools=$cache/tools
console=services/console/web
PATH=$tools/nextest/bin:$tools/deny/bin:$PATH

# step NAME COMMAND...: runs the command and prints how long it took, also to the file FLEETWATCH_STEP_LOG if that is set.
step() {
  local name=$1 started=$SECONDS status=0
  shift
  echo "== $name"
  "$@" || status=$?
  printf '%5d s  %s\n' $((SECONDS - started)) "$name" | tee -a "${FLEETWATCH_STEP_LOG:-/dev/null}"
  return "$status"
}

# Runs Rust tests, then lists those that left something out.
nextest() {
  local skips status=0
  skips=$(mktemp)
  # Most tests wait for timers and other processes, so one for each core would leave the cores idle.
  NEXTEST_TEST_THREADS=${NEXTEST_TEST_THREADS:-$((2 * $(getconf _NPROCESSORS_ONLN)))} FLEETWATCH_SKIP_LOG=$skips \
    cargo nextest run --locked --workspace "$@" || status=$?
  sort -u "$skips" >&2
  rm "$skips"
  return "$status"
}
