#!/usr/bin/env bash
# Whether the collector's cost follows what is alive, and not a recording's length or the number of
# inputs. Each figure stands beside that of a tenth or a hundredth of the work.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"
# shellcheck source=bench/common.sh
. "$ROOT/bench/common.sh"
need_packages time jq curl python3

here=$ROOT/bench/growth
work=$(mktemp -d)
export TMPDIR=$work
trap 'jobs -p | xargs -r kill -KILL 2>/dev/null; rm -rf "$work"' EXIT
cd "$work"

# megabytes COMMAND...: the peak of the command, or of its largest descendant.
megabytes() {
    quietly /usr/bin/time -o peak -f %M "$@"
    awk '{ print $1 * 1024 / 1e6 }' peak
}

# collect_chunks COUNT [OPTION]...: prints the collector's own peak.
collect_chunks() {
    local count=$1
    shift
    rm -f chunks.*
    DOTNET_DiagnosticPorts=$work/port BLOCKPIPE_SUSPEND_LIMIT=60s \
        blockpipe-lua "$here/churn.lua" "$count" &
    megabytes blockpipe collect --listen "$work/port" -o chunks.nettrace "$@"
    wait
}

# The mean size of the rotated files in the first (1) or the second (2) half, without the last.
mean_size() {
    stat -c %s chunks.*.nettrace | sed '$d' | awk -v half="$1" '
        { size[NR] = $1 }
        END {
            for (file = 1; file <= NR; file++)
                if ((file <= NR / 2) == (half == 1)) { sum += size[file]; count++ }
            print sum / count
        }'
}

bench_chunks() {
    echo "collect, of short-lived Lua chunks"
    local count
    for count in 40000 400000; do
        check "$count: MB" "$(collect_chunks "$count")" '< 40'
        check "$count, with --rotate 250ms: MB" "$(collect_chunks "$count" --rotate 250ms)" '< 40'
    done
    check "size of the later rotated files, over the earlier" "$(mean_size 2) / $(mean_size 1)" '< 1.5'
}

bench_merge() {
    quietly blockpipe collect -d 1s -o run.nettrace -- blockpipe-lua "$here/walk.lua" 300 14
    echo "merge, of traces of $(($(stat -c %s run.nettrace) / 1000)) KB, under ulimit -n 256"
    local copies index peaks=()
    for copies in 10 1000; do
        for ((index = 0; index < copies; index++)); do ln -f run.nettrace "copy.$index"; done
        peaks+=("$(ulimit -n 256 && megabytes blockpipe merge copy.* -o /dev/null)")
        check "$copies: MB" "${peaks[-1]}" '< 64'
    done
    check "the larger, over the smaller" "${peaks[1]} / ${peaks[0]}" '< 2'
}

# The process's CPU clock, as clock_getcpuclockid() names it, has its ended threads too.
cpu_ns() {
    python3 -c "import time; print(time.clock_gettime_ns(~$1 << 3 | 2))"
}

# refresh TENTHS: serves that much of whole.nettrace, and lets a second's samples arrive before each
# refresh. Prints the server's CPU for one, and its peak in bytes.
refresh() {
    local rounds=20 step=$(($(stat -c %s whole.nettrace) / 600)) size round server address before chosen
    size=$((step * (60 * $1 - rounds)))
    head -c "$size" whole.nettrace >growing.nettrace
    mkfifo announced
    blockpipe serve growing.nettrace --port 0 >announced 2>/dev/null &
    server=$!
    read -r address <announced
    rm announced
    # The page also shows the source of the hottest function.
    chosen=$(curl --noproxy '*' -sSf "${address/\?/api/view?recording=1\&}" | jq -r '.functions |
        max_by(.self) | @uri "name=\(.full_name)&path=\(.path)&hash=\(.hash)&line=\(.line)"')
    for ((round = -1; round < rounds; round++)); do
        [ "$round" != 0 ] || before=$(cpu_ns "$server")
        ((round < 0)) || dd if=whole.nettrace iflag=skip_bytes,count_bytes status=none \
            skip=$((size + round * step)) count="$step" >>growing.nettrace
        curl --noproxy '*' -sSf -o /dev/null "${address/\?/api/view?recording=1\&}&$chosen"
    done
    echo "$((($(cpu_ns "$server") - before) / rounds))" \
        "$(awk '/^VmHWM/ { print $2 * 1024 }' "/proc/$server/status")"
    kill "$server"
}

# bench_view LABEL WIDTH DEPTH: 600,000 samples are ten minutes' at the usual interval.
bench_view() {
    echo "refreshing a live view, $1"
    quietly blockpipe collect -d 30s --interval 50us -o whole.nettrace -- \
        blockpipe-lua "$here/walk.lua" "$2" "$3"
    local early late peak samples
    read -r early _ < <(refresh 1)
    read -r late peak < <(refresh 10)
    samples=$(blockpipe report whole.nettrace --json | jq .sample_count)
    printf '  %d us after one minute, %d us after ten\n' $((early / 1000)) $((late / 1000))
    check "CPU after ten minutes, over that after one" "$late / $early" '<= 1.5'
    check "memory, over twice report's and 16 bytes a sample" \
        "$peak / (2e6 * $(megabytes blockpipe report whole.nettrace) + 16 * $samples)" '<= 1'
}

bench_chunks
bench_merge
bench_view "stacks that repeat" 10 3
bench_view "stacks that never repeat" 40 30
exit "$missed"
