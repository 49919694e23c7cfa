#!/bin/sh
# Twelve nights of results, the alert that they raise, and the search for its commit.
set -eu

cd "$(mktemp -d)"
benchfold example project | sh
cd pack
benchfold init --ci none -- ./pack >/dev/null
export BENCHFOLD_STORE=benchfold.db

# Exit code 1 says that there is a regression, and 4 that the data cannot tell yet.
try() {
  "$@" 2>>../errors || case $? in
    1 | 4) ;;
    *) tail ../errors >&2 && exit 3 ;;
  esac
}

show() {
  printf '\n$ %s\n' "$*"
  try "$@"
}

echo "Measuring the last commit of each of twelve days, in $PWD"
for commit in $(git rev-list --reverse main | awk 'NR % 4 == 0'); do
  git checkout --quiet "$commit"
  try benchfold run benchfold.yaml --branch main >/dev/null
done
git checkout --quiet main

show benchfold history show
show benchfold alerts
alert=$(try benchfold alerts | awk '$2 == "Open:" { print $1; exit }')
show benchfold bisect benchfold.yaml --alert "$alert"

printf '\nFor the plots: benchfold ui --store %s\n' "$PWD/benchfold.db"
