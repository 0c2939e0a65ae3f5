#!/usr/bin/env bash
# Usage: run.sh [report|rare|export|view|events]...
# Reads a large .NET trace beside dotnet-trace, and shows how cost grows with the events.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"
# shellcheck source=bench/common.sh
. "$ROOT/bench/common.sh"

need_packages time valgrind procps
bash "$ROOT/scripts/peers/dotnet-tools.sh"
bash "$ROOT/scripts/peers/dotnet-programs.sh"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# record NAME COMMAND...: records with dotnet-trace's default providers, once. The command gets the
# size to reach and the file.
record() {
    local name=$1 kept=$DEPS/bench-reader/$1.nettrace
    shift
    if [ ! -f "$kept" ]; then
        say "recording 100 MB from .NET, which takes about two minutes"
        DOTNET_EnableEventPipe=1 DOTNET_EventPipeOutputStreaming=1 \
            DOTNET_EventPipeOutputPath=fresh.nettrace \
            DOTNET_EventPipeConfig=Microsoft-DotNETCore-SampleProfiler:0:5,Microsoft-Windows-DotNETRuntime:0x100003801D:4 \
            "$@" 100000000 fresh.nettrace
        mkdir -p "$(dirname "$kept")"
        mv fresh.nettrace "$kept"
    fi
    ln -s "$kept" "$name.nettrace"
}

record_both() {
    if [ ! -f "$DEPS/bench-reader/sleepers.nettrace" ]; then
        cp -r "$ROOT/bench/reader/sleepers" source
        quietly dotnet build source --configuration Release --output built --disable-build-servers
    fi
    record crowd dotnet "$DEPS/trace-peer/TracePeer.dll" crowd 200
    record sleepers dotnet built/Sleepers.dll 100
}

print_row() {
    printf '%-46s %8s s CPU %8s MiB\n' "$@"
}

# measure RUNS LABEL COMMAND...: prints a row, and sets `seconds` and `mebibytes` to the median run's.
measure() {
    local runs=$1 label=$2 run TIMEFORMAT='%3U %3S' # /usr/bin/time cuts each down to 10 ms
    shift 2
    for ((run = 0; run < runs; run++)); do
        (time /usr/bin/time -a -o sizes -f %M "$@" >ours.log 2>&1) 2>>runs || fail "$(cat ours.log)"
    done
    read -r seconds mebibytes < <(paste runs sizes | awk '{ printf "%.3f %.1f\n", $1 + $2, $3 / 1024 }' |
        sort -n | sed -n "$((runs / 2 + 1))p")
    rm runs sizes
    print_row "$label" "$seconds" "$mebibytes"
}

# take_turns LABEL 'ARGUMENTS' THEIR-ARGUMENT...: a shared machine's speed drifts by half within a
# minute. So dotnet-trace is stopped every two seconds for one run of blockpipe. Sets `theirs` to its
# CPU time, `seconds` to the mean of ours, and `mebibytes` to our most.
take_turns() {
    local label=$1 ours timer TIMEFORMAT='%3U %3S'
    read -ra ours <<<"$2"
    shift 2
    /usr/bin/time -o peer -f '%U %S %M' dotnet-trace "$@" >peer.log 2>&1 &
    timer=$!
    while sleep 2 && pkill -STOP -P "$timer"; do
        # In this shell, `time` would also count a dotnet-trace that ended meanwhile.
        (time /usr/bin/time -a -o sizes -f %M blockpipe "${ours[@]}" >ours.log 2>&1) 2>>runs ||
            { pkill -KILL -P "$timer"; fail "$(cat ours.log)"; }
        pkill -CONT -P "$timer" || true
    done
    wait "$timer" || fail "$(cat peer.log)"
    theirs=$(awk '{ print $1 + $2 }' peer)
    seconds=$(awk '{ sum += $1 + $2 } END { printf "%.3f", sum / NR }' runs)
    mebibytes=$(sort -n sizes | awk 'END { printf "%.1f", $1 / 1024 }')
    print_row "dotnet-trace $label" "$theirs" "$(awk '{ printf "%.1f", $3 / 1024 }' peer)"
    print_row "blockpipe ${ours[0]}, $(wc -l <runs) runs" "$seconds" "$mebibytes"
    rm runs sizes
}

instructions() {
    valgrind --tool=cachegrind --cache-sim=no --cachegrind-out-file=counts "$@" >/dev/null 2>&1
    awk '/^summary:/ { print $2 }' counts
}

# report_beside_dotnet_trace TRACE RATIO
report_beside_dotnet_trace() {
    local theirs
    blockpipe report "$1" | grep -E '^(Recorded|Samples) '
    take_turns "report topN" "report $1" report "$1" topN
    check "times less CPU" "$theirs / $seconds" ">= $2"
    check "MiB" "$mebibytes" "< 64"
}

export_beside_dotnet_trace() {
    local theirs
    take_turns "convert --format speedscope" "export crowd.nettrace --format speedscope -o ours.json" \
        convert crowd.nettrace --format speedscope -o theirs
    check "times less CPU" "$theirs / $seconds" ">= 25"
}

view_beside_report() {
    local server range change before
    bash "$ROOT/scripts/peers/browsers.sh"
    measure 5 "blockpipe report" blockpipe report crowd.nettrace
    before=$seconds
    rm -f address
    blockpipe serve --port 0 crowd.nettrace >address 2>serve.log &
    server=$!
    until [ -s address ]; do
        kill -0 "$server"
        sleep 0.1
    done
    read -r range change < <(NODE_PATH=$DEPS/playwright/node_modules \
        node "$ROOT/bench/reader/redraw.cjs" "$(head -n 1 address)")
    kill "$server"
    measure 5 "blockpipe report, afterwards" blockpipe report crowd.nettrace
    check "the web view's new range, in reports" "2 * $range / ($before + $seconds)" "< 0.2"
    check "its new measure, in reports" "2 * $change / ($before + $seconds)" "< 0.2"
}

with_ten_times_the_events() {
    local before
    "$ROOT/build/bench/bin/bench_reader_steady" 500000 >small.nettrace
    "$ROOT/build/bench/bin/bench_reader_steady" 5000000 >large.nettrace
    measure 3 "blockpipe report, 500,000 samples" blockpipe report small.nettrace
    before=$mebibytes
    measure 3 "blockpipe report, 5,000,000 of the same stacks" blockpipe report large.nettrace
    check "times the instructions" \
        "$(instructions blockpipe report large.nettrace) / $(instructions blockpipe report small.nettrace)" "<= 10"
    check "times the memory" "$mebibytes / $before" "<= 1.2"
}

record_both
[ $# -gt 0 ] || set -- report rare export view events
for part in "$@"; do
    case $part in
    report) report_beside_dotnet_trace crowd.nettrace 100 ;;
    rare) report_beside_dotnet_trace sleepers.nettrace 50 ;;
    export) export_beside_dotnet_trace ;;
    view) view_beside_report ;;
    events) with_ten_times_the_events ;;
    *) fail "the parts are report, rare, export, view and events" ;;
    esac
done
exit "$missed"
