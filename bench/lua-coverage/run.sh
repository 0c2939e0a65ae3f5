#!/usr/bin/env bash
# Coverage of luacheck's own test suite beside luacov's: the CPU time, and the lines that each misses.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

bash "$ROOT/scripts/peers/lua.sh"
if [ ! -d "${LUACHECK_SOURCE-}/spec" ] || ! lua5.4 -l luacov.runner -e '' 2>/dev/null; then
    say "NOT RUN: Debian installs neither luacov nor luacheck's tests. Add luacov's folder to" \
        "LUA_PATH, and set LUACHECK_SOURCE to a copy of luacheck 1.1.0."
    exit 0
fi
need_packages time
TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR LUA_PATH="src/?.lua;src/?/init.lua;${LUA_PATH-};;"
cp -r "$LUACHECK_SOURCE" "$TMPDIR/luacheck"
cd "$TMPDIR/luacheck"
# The first needs a module that Debian lacks. The second starts hundreds of processes, over which
# luacov takes many minutes.
rm -f spec/decoder_spec.lua spec/cli_spec.lua

# timed NAME COMMAND...: a test that fails does so with every tool.
timed() {
    /usr/bin/time -q -o "../$1.time" -f '%U %S' "${@:2}" >"../$1.output" 2>&1 || true
    awk -v name="$1" '{ seconds[NR] = $1 + $2 }
        END { printf "  %-10s %6.1f s CPU %6.2f   ", name, seconds[2], seconds[2] / seconds[1] }' \
        ../plain.time "../$1.time"
    grep -o '[0-9]* successes.* pending' "../$1.output"
}

for lua in lua5.4 luajit; do
    echo "luacheck's suite on $lua, from the command to the report"
    rm -f luacov.*.out
    timed plain "$lua" /usr/bin/busted
    timed blockpipe blockpipe coverage --source src -o ../ours.info -- "$lua" /usr/bin/busted
    timed luacov bash -c "$lua /usr/bin/busted --coverage; $lua -e 'require[[luacov.runner]].run_report()'"
    lua5.4 "$ROOT/bench/lua-coverage/compare.lua" ../ours.info luacov.report.out
done
