#!/usr/bin/env bash
# Starts a Lua program, attaches to it while it runs, and prints its profile.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
cd "$ROOT"

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

./dev build
have blockpipe-lua || fail "blockpipe-lua was not built, for want of Lua's source"

printf '\n$ blockpipe-lua scripts/demo/orders.lua &\n'
coproc shop { exec blockpipe-lua scripts/demo/orders.lua; }
pid=$!
trap 'kill "$pid" 2>/dev/null' EXIT
read -r -u "${shop[0]}" _ # it prints a line once it runs

show blockpipe collect -p "$pid" --duration 2s -o demo.nettrace </dev/null
show blockpipe report demo.nettrace --top 10
show blockpipe annotate demo.nettrace Order.price

cat <<'END'

The trace is demo.nettrace. To go on:
  build/bin/blockpipe serve demo.nettrace
  build/bin/blockpipe export demo.nettrace --format flamegraph -o demo.html
END
