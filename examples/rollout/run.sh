#!/bin/sh
# Renames a column of a shared table without breaking its users, in a warehouse that is removed afterwards.
#
#   cargo build && FIRN=target/debug/firn examples/rollout/run.sh
set -eu

firn=$(realpath "$(command -v "${FIRN:-firn}")")
warehouse=$(mktemp -d)
trap 'rm -rf "$warehouse"' EXIT
unset FIRN_CATALOG
cd "$(dirname "$0")"

# Runs firn, and exits unless its exit status equals the first argument.
expect() {
  expected_status=$1
  shift
  printf '\n$ firn %s\n' "$*"
  status=0
  "$firn" --warehouse "$warehouse" "$@" || status=$?
  if [ "$status" -ne "$expected_status" ]; then
    echo "expected exit status $expected_status, got $status" >&2
    exit 1
  fi
}

expect 0 sql -f setup.sql

printf '\n# 1. A plain rename would break two statements, so the plan fails.\n'
expect 3 plan -f rename.sql --queries dashboards

printf '\n# 2. With an alias they keep working. Make the change.\n'
expect 0 plan -f rename_with_alias.sql --queries dashboards --preview
expect 0 sql -f rename_with_alias.sql
expect 0 sql -f dashboards/activity.sql

printf '\n# 3. The alias cannot be dropped while a query uses it.\n'
expect 3 plan -f drop_alias.sql --queries dashboards

printf '\n# 4. With the corrections in place, the plan passes.\n'
expect 0 plan -f drop_alias.sql --queries fixed
expect 0 sql -f drop_alias.sql
expect 0 sql -f fixed/activity.sql
expect 0 blame user_events event_type
