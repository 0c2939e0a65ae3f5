#!/usr/bin/env bash
# Usage: run.sh [PATTERN]
# What the module costs LuaJIT and Lua 5.1, 5.2, 5.3 and 5.5, on bench/lua's programs. The Lua
# pattern picks rows by their group or their mode.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

bash "$ROOT/scripts/peers/lua.sh"
TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
cd "$TMPDIR"
mkdir bin
ln -s "$DEPS/lua5.5/bin/lua" bin/lua5.5
export TMPDIR MODULES=$ROOT/build/lib/lua PATH=$PATH:$ROOT/build/tests/bin:$TMPDIR/bin
export LUA_PATH="$ROOT/bench/lua/?.lua;${LUA_PATH-};;"

cp -r "$ROOT/bench/lua/programs" .
sed -i 's|n // 2|n / 2|' programs/loops.lua # before 5.3 there is no such operator
plain-lua "$ROOT"/bench/{lua/compare.lua,lua-releases/modes.lua,lua/workload.lua} programs "$@"
