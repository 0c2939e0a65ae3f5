#!/usr/bin/env bash
# Usage: run.sh [PATTERN]
# What profiling costs a Lua program. The Lua pattern picks rows by their group or their mode.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

bash "$ROOT/scripts/peers/lua.sh"
TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
cd "$TMPDIR"
export TMPDIR BLOCKPIPE_LUA_SEED=1 PATH=$PATH:$ROOT/build/tests/bin
export LUA_PATH="$ROOT/bench/lua/?.lua;;"
export LUA_CPATH="$ROOT/build/bench/bin/?.so;$ROOT/build/lib/lua/5.4/?.so;;"
plain-lua "$ROOT/bench/lua/compare.lua" "$ROOT"/bench/lua/{modes.lua,workload.lua,programs} "$@"
