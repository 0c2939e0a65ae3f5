#!/usr/bin/env bash
# Usage: run.sh [RUNS [INTERPRETER]...]
# What the module costs LuaJIT and the other releases, in instructions, on bench/lua's programs.
# LuaJIT chooses its traces partly at random, so each figure is the mean of several runs.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

bash "$ROOT/scripts/peers/lua.sh"
runs=${1-4}
interpreters=("${@:2}")
[ ${#interpreters[@]} -gt 0 ] || interpreters=(luajit lua5.1 lua5.2 lua5.3)
read -ra programs <<<"${PROGRAMS-calls:100 tables:55 strings:55 coroutines:80 objects:60}"
TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
cd "$TMPDIR"
export TMPDIR

VALGRIND=(valgrind --tool=cachegrind --cache-sim=no --fair-sched=yes --cachegrind-out-file=/dev/null)
# Valgrind is about 30 times as slow, so the same work gets as many samples as it does at 1 kHz.
INTERVAL_MS=30

# instructions PROGRAM COUNTS COLLECT-OPTIONS INTERPRETER [OPTION]...
instructions() {
    local program=$1 counts=$2 collect=() run
    [ -z "$3" ] || read -ra collect <<<"blockpipe collect -o bench.nettrace $3 --"
    for ((run = 0; run < runs; run++)); do
        BLOCKPIPE_COUNTS=$counts "${collect[@]}" "${VALGRIND[@]}" "${@:4}" \
            "$ROOT/bench/lua/workload.lua" "$ROOT/bench/lua/programs/${program%:*}.lua" \
            "${program#*:}" 2>&1 >/dev/null | sed -n 's/,//g; s/.*I *refs: *//p'
    done | awk -v runs="$runs" '{ sum += $1 } END { if (NR != runs) exit 1; print sum / NR }'
}

# row TITLE AIM COUNTS COLLECT-OPTIONS [OPTION]...
row() {
    local program
    for program in "${programs[@]}"; do
        echo "$(instructions "$program" "$3" "$4" "$interpreter" "${@:5}") ${plain[$program]}"
    done | awk -v title="$1" -v aim="$2" '
        NF != 2 { exit 1 }
        { ratio = $1 / $2; logs += log(ratio); each = each sprintf(" %6.3f", ratio) }
        END { printf "  %-24s %6.3f %5s  %s\n", title, exp(logs / NR), aim, each }'
}

declare -A plain
echo "Ratios to the plain interpreter: geometric mean, aim, and for ${programs[*]%:*}"
for interpreter in "${interpreters[@]}"; do
    echo "$interpreter"
    version=${interpreter#lua}
    export LUA_CPATH="$ROOT/build/lib/lua/${version/jit/5.1}/?.so;;"
    for program in "${programs[@]}"; do
        plain[$program]=$(instructions "$program" "" "" "$interpreter")
    done
    row "nobody attached" 1.01 "" "" -l blockpipe
    samples="--counts none --interval ${INTERVAL_MS}ms"
    if [ "$interpreter" != luajit ]; then
        row "samples at 1 kHz" 1.03 "" "$samples" -l blockpipe
        continue
    fi
    row "samples at 1 kHz" 1.12 "" "$samples" -l blockpipe
    row "its own -jp=l, 1 kHz" "" "" "" "-jp=li$INTERVAL_MS"
    row "probes asleep" 1.12 blocks "" -l blockpipe
    BLOCKPIPE_OUTPUT=bench.nettrace BLOCKPIPE_INTERVAL=0 row "every block" 1.4 blocks "" -l blockpipe
    row "every block, and samples" "" blocks "${samples/none/blocks}" -l blockpipe
done
