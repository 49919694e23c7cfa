#!/usr/bin/env bash
# What `record` and `upgrade` share. Source it in the project's root.
#
# It makes the folder $work, and starts a cluster unless `harness up` has given one. The functions
# act in the namespace $namespace, with the binary $binary.

work=$(mktemp -d /tmp/benchfold-release.XXXXXX)
root=$PWD
# shellcheck disable=SC2034
target=$(realpath "${CARGO_TARGET_DIR:-target}")
namespace=default
binary=
controller=

fail() {
  echo "$namespace: $*" >&2
  exit 1
}

# For the exit of each shell that starts processes.
stop_jobs() {
  local pid
  for pid in $(jobs -p); do kill "$pid" 2>/dev/null || true; done
  wait
}

clean_up() {
  local status=$?
  stop_jobs
  [[ ! -e $work/postgresql/data/postmaster.pid ]] || "$root/tests/postgres" crash "$work/postgresql"
  [[ ! -d $work/cluster ]] || "$root/tests/cluster/harness" down "$work/cluster"
  if ((status)); then echo "The logs are in $work" >&2; else rm -rf "$work"; fi
}
trap clean_up EXIT
trap 'exit 130' INT TERM
command -v jq >/dev/null || fail "it needs jq"

start_cluster() {
  local environment
  if [[ -z ${BENCHFOLD_TEST_CLUSTER:-} ]]; then
    tests/cluster/harness check
    tests/cluster/harness install >&2
    environment=$(tests/cluster/harness up "$work/cluster")
    eval "$environment"
  fi
  export KUBECONFIG=$BENCHFOLD_TEST_CLUSTER/kubeconfig
}

start_postgres() {
  local environment
  tests/postgres install
  # The server's user must be able to enter.
  chmod 711 "$work"
  environment=$(tests/postgres up "$work/postgresql")
  eval "$environment"
}

kube() {
  kubectl --namespace "$namespace" "$@"
}

apply() {
  kube apply -f - >/dev/null
}

wait_until() { # COMMAND...
  local deadline=$((SECONDS + 300))
  until "$@" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then
      kube get benchfold,jobs,pods >&2
      fail "gave up waiting for: $*"
    fi
    sleep 0.5
  done
}

shows() { # RESOURCE FIELD PATTERN: whether the field matches, with one line for each object
  local values
  values=$(kube get "$1" -o "jsonpath={range .items[*]}{.metadata.name} {$2}{'\n'}{end}")
  grep -qE -- "$3" <<<"$values"
}

wait_for_phase() { # RESOURCE NAME PHASE; NAME may be the beginning of one
  wait_until shows "$1" .status.phase "^$2[^ ]* $3$"
}

install_crds() {
  "$binary" manifests --crds | apply
  wait_until kube wait --for condition=Established crds --all
}

enter() { # NAMESPACE
  namespace=$1
  kube create namespace "$namespace" >/dev/null
  wait_until kube get serviceaccount default
  mkdir "$work/$namespace"
  cd "$work/$namespace" || exit
}

start_controller() { # FLAG...
  : >controller.err
  KUBECONFIG=$BENCHFOLD_TEST_CLUSTER/benchfold.conf \
    "$binary" controller --namespace "$namespace" --listen 127.0.0.1:0 "$@" 2>>controller.err &
  controller=$!
  wait_until grep -w ready controller.err
}

controller_url() {
  grep -om1 'http://127\.0\.0\.1:[0-9]*' controller.err
}

stop_controller() { # SIGNAL
  kill "-$1" "$controller"
  wait "$controller" 2>/dev/null || [[ $1 == KILL ]] || fail "the controller failed: $(<controller.err)"
}

resource() { # KIND NAME: puts a head on the spec's fields, which it reads
  printf -- '---\napiVersion: benchfold.dev/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec:\n' "$1" "$2"
  sed 's/^/  /'
}

# A script that waits for `release`, and then runs what it was given.
# shellcheck disable=SC2034
HOLD="trap 'exit 143' TERM; until [ -e /tmp/go ]; do sleep 0.2; done; . /tmp/go"

template() { # SCRIPT
  printf 'template: {spec: {automountServiceAccountToken: false, containers: [{name: main,'
  printf ' image: "benchfold.test/busybox:1", env: [{name: TOKEN, value: not-a-real-token}],'
  printf " command: [sh, -c, '%s']}]}}" "${1//\'/\'\'}"
}

running_pod() { # STEP
  kube get pods --selector "benchfold.dev/step=$1" --field-selector status.phase=Running -o name | grep .
}

release() { # STEP SCRIPT: lets the step's pod past $HOLD, and waits for its end
  local pod
  wait_until running_pod "$1"
  pod=$(running_pod "$1")
  # The container may end before kubectl has heard of the command's success.
  kube exec -i "$pod" -- sh -c 'cat >/tmp/next && mv /tmp/next /tmp/go' <<<"$2" 2>/dev/null || true
  wait_until has_ended "$pod"
}

has_ended() { # pod/NAME
  [[ $(kube get "$1" --ignore-not-found -o 'jsonpath={.status.phase}') != Running ]]
}
