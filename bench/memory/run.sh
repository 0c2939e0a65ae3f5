#!/usr/bin/env bash
# Usage: run.sh [lua|python|heap]...
# What --memory costs in instructions, beside tracemalloc and memray; and reading a heap of 5 million
# .NET objects, beside dotnet-gcdump.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

need_packages time valgrind
TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
cd "$TMPDIR"
export TMPDIR BLOCKPIPE_LUA_SEED=1 PYTHONHASHSEED=1 PATH=$PATH:$ROOT/build/tests/bin
missed=0

# As `collect --memory --counts none`. Few time samples are taken, since under valgrind their number
# would follow the load of the machine.
RECORD=(BLOCKPIPE_OUTPUT=trace BLOCKPIPE_MEMORY=1 BLOCKPIPE_COUNTS=none BLOCKPIPE_INTERVAL=1s)

# Valgrind cannot grow the stack for the module's signal handler.
GROW_STACK='local function nest(n) return n > 0 and pcall(nest, n - 1) end nest(150)'

# instructions ROUNDS [VARIABLE=VALUE]... COMMAND...: of all threads, less a run of no rounds.
instructions() {
    local rounds=$1 each counts=()
    shift
    for each in "$rounds" 0; do
        valgrind --tool=cachegrind --cache-sim=no --fair-sched=yes --trace-children=yes \
            --cachegrind-out-file=/dev/null --log-file=log env "$@" "$each" >output 2>&1 ||
            fail "$* failed: $(tail -n 20 output log)"
        counts+=("$(awk '/I +refs:/ { gsub(",", ""); print $NF }' log)")
        [ "$each" = 0 ] || [ "$1" != "${RECORD[0]}" ] ||
            quietly blockpipe report trace --measure live_bytes
    done
    echo $((counts[0] - counts[1]))
}

# row LABEL VALUE BASELINE [CEILING]
row() {
    awk -v label="$1" -v value="$2" -v base="$3" -v most="${4-}" 'BEGIN {
        printf "  %-44s %6.3f%s\n", label, value / base, most ? "   at most " most : ""
        exit value <= 0 || (most && value / base > most) }' || missed=1
}

bench_lua() {
    local program rounds run plain
    bash "$ROOT/scripts/peers/lua.sh"
    for program in objects:60 strings:60 tables:60 luacheck:30; do
        rounds=${program#*:}
        run=("$ROOT/bench/lua/workload.lua" "$ROOT/bench/lua/programs/${program%:*}.lua")
        echo "Lua, ${program%:*}: instructions, as a ratio to plain Lua"
        plain=$(instructions "$rounds" plain-lua "${run[@]}")
        row "blockpipe-lua, detached" "$(instructions "$rounds" blockpipe-lua "${run[@]}")" "$plain"
        row "blockpipe-lua, --memory" \
            "$(instructions "$rounds" "${RECORD[@]}" blockpipe-lua "${run[@]}")" "$plain" 1.05
        plain=$(instructions "$rounds" plain-lua -e "$GROW_STACK" "${run[@]}")
        row "stock Lua, --memory" \
            "$(instructions "$rounds" "${RECORD[@]}" "LUA_CPATH=$ROOT/build/lib/lua/5.4/?.so;;" \
                plain-lua -e "$GROW_STACK" -l blockpipe "${run[@]}")" "$plain" 1.05
    done
}

bench_python() {
    local python=$DEPS/python-memray/bin/python program script plain
    need_conda python-memray python=3.12 memray
    export PYTHONPATH=$ROOT/build/lib/blockpipe/python
    for program in objects library; do
        script=$ROOT/bench/memory/$program.py
        quietly "$python" -m blockpipe "$script" 1 # fills the bytecode caches
        echo "Python 3.12, $program: instructions, as a ratio to plain Python"
        plain=$(instructions 5 "$python" "$script")
        row "--memory" "$(instructions 5 "${RECORD[@]}" "$python" -m blockpipe "$script")" "$plain" 1.08
        row "tracemalloc, 1 frame" "$(instructions 5 "$python" -X tracemalloc "$script")" "$plain"
        row "memray, malloc alone" \
            "$(instructions 5 "$python" -m memray run -qfo out "$script")" "$plain"
        row "memray, Python's allocators too" \
            "$(instructions 5 "$python" -m memray run -qfo out --trace-python-allocators "$script")" "$plain"
    done
}

# measure LABEL COMMAND...: prints a row, and sets `seconds` and `mebibytes` to the best of three.
measure() {
    local label=$1
    shift
    for _ in 1 2 3; do
        rm -f out.gcdump
        quietly /usr/bin/time -a -o runs -f '%U %S %M' "$@"
    done
    read -r seconds mebibytes < <(awk '{ printf "%.2f %.0f\n", $1 + $2, $3 / 1024 }' runs | sort -n)
    rm runs
    printf '  %-44s %6s s CPU %5s MiB\n' "$label" "$seconds" "$mebibytes"
}

bench_heap() {
    local their_seconds their_mebibytes input
    bash "$ROOT/scripts/peers/dotnet-tools.sh"
    bash "$ROOT/scripts/peers/dotnet-programs.sh"
    coproc shop { exec dotnet "$DEPS/dotnet-shop/Shop.dll" heap 5000000; }
    read -r <&"${shop[0]}"
    # shellcheck disable=SC2154 # coproc sets it
    local pid=$shop_PID
    echo "A .NET heap of 5 million objects"
    measure "dotnet-gcdump collect, no retained sizes" dotnet-gcdump collect -p "$pid" -o out.gcdump -t 300
    their_seconds=$seconds their_mebibytes=$mebibytes
    mv out.gcdump theirs.gcdump
    measure "blockpipe heap -p, with retained sizes" blockpipe heap -p "$pid" --json
    row "its CPU" "$seconds" "$their_seconds" 0.25
    row "its memory" "$mebibytes" "$their_mebibytes" 0.334
    measure "blockpipe heap theirs.gcdump --why Order" blockpipe heap theirs.gcdump --why Order
    input=${shop[1]}
    exec {input}>&-
    wait "$pid"
}

[ $# -gt 0 ] || set -- lua python heap
for part in "$@"; do
    case $part in
    lua) bench_lua ;;
    python) bench_python ;;
    heap) bench_heap ;;
    *) fail "the parts are lua, python and heap" ;;
    esac
done
exit "$missed"
