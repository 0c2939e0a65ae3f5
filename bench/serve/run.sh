#!/usr/bin/env bash
# One `serve` with many streaming providers, and the memory of `collect --push` over time.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"
need_packages curl jq

PROVIDERS=${PROVIDERS:-200}
TICKS=80
TICK_SECONDS=0.25
program=$ROOT/bench/serve/provider.lua
work=$(mktemp -d)
export TMPDIR=$work
trap '{ jobs -p | xargs -r kill -KILL; wait; } 2>/dev/null || true; rm -rf "$work"' EXIT
cd "$work"

wait_until() {
    local deadline=$((SECONDS + 120))
    until "$@"; do
        [ "$SECONDS" -lt "$deadline" ] || fail "timed out waiting for: $*"
        sleep 0.2
    done
}

# The nanoseconds of CPU that all threads of the given processes have used.
cpu_ns() {
    local pid files=()
    for pid in "$@"; do
        files+=(/proc/"$pid"/task/*/schedstat)
    done
    awk '{ sum += $1 } END { printf "%.0f\n", sum }' "${files[@]}"
}

memory_kib() {
    awk -v key="$2:" '$1 == key { print $2 }' "/proc/$1/status"
}

ask() {
    curl -sSf --noproxy '*' -H "Authorization: Bearer ${url#*token=}" "${url%%\?*}$1"
}

all_are() {
    [ "$(ask api/state | jq "[.recordings[] | select(.state == \"$1\")] | length")" = "$PROVIDERS" ]
}

start_providers() {
    local number input address=${url/http/ws}
    for ((number = 1; number <= PROVIDERS; number++)); do
        mkfifo "input-$number"
        DOTNET_DiagnosticPorts=${address%%\?*}diagnostics \
            blockpipe-lua "$program" $((1000 + number)) <"input-$number" &
        pids+=($!)
    done
    for ((number = 1; number <= PROVIDERS; number++)); do
        exec {input}>"input-$number"
        inputs+=("$input")
    done
}

tick() {
    local round input
    for ((round = 0; round < TICKS; round++)); do
        for input in "${inputs[@]}"; do
            echo >&"$input"
        done
        sleep "$TICK_SECONDS"
    done
}

# Each provider's count follows from its own command line.
count_exact_traces() {
    local number
    for ((number = 1; number <= PROVIDERS; number++)); do
        ask "api/download?recording=$number" | blockpipe report - --json
    done | jq -s --argjson ticks "$TICKS" 'map(select(.complete and .lost_events == 0 and
        (.functions[] | select(.name == "step") | .calls) ==
        $ticks * (.command | split(" ") | last | tonumber))) | length'
}

measure_serve() {
    local pids=() inputs=() input idle_kib start_ns wall_ns serve_ns providers_ns exact
    idle_kib=$(memory_kib "$server" VmRSS)
    start_providers
    wait_until all_are recording
    start_ns=$(date +%s%N) serve_ns=$(cpu_ns "$server") providers_ns=$(cpu_ns "${pids[@]}")
    tick
    wall_ns=$(($(date +%s%N) - start_ns))
    serve_ns=$(($(cpu_ns "$server") - serve_ns))
    providers_ns=$(($(cpu_ns "${pids[@]}") - providers_ns))
    for input in "${inputs[@]}"; do
        exec {input}>&-
    done
    wait_until all_are finished
    echo "serve with $PROVIDERS providers over WebSocket, for $((wall_ns / 1000000000)) s"
    echo "  received  $(ask api/state | jq '[.recordings[].bytes] | add / 1024 | round') KiB"
    awk -v serve="$serve_ns" -v wall="$wall_ns" -v providers="$providers_ns" 'BEGIN {
        printf "  CPU       %.2f%% of a core, %.2f of what the providers used\n",
            100 * serve / wall, serve / providers }'
    echo "  memory    $(memory_kib "$server" VmHWM) KiB at its peak, $idle_kib KiB with no provider"
    exact=$(count_exact_traces)
    echo "  exact     $exact of $PROVIDERS traces"
    [ "$exact" = "$PROVIDERS" ] || fail "counts were lost"
}

# A stopped `serve` stands for a Pyroscope that never answers, so the queue is full throughout.
measure_push() {
    local target collector early_kib
    kill -STOP "$server"
    { while echo; do sleep 0.05; done; } | blockpipe-lua "$program" 1000 &
    target=$!
    wait_until compgen -G "dotnet-diagnostic-$target-*" >/dev/null
    blockpipe collect -p "$target" --push "${url%%\?*}" --push-interval 100ms 2>push.log &
    collector=$!
    sleep 20
    early_kib=$(memory_kib "$collector" VmRSS)
    sleep 20
    echo "collect --push every 100 ms to a server that does not answer"
    echo "  memory    $early_kib KiB after 20 s, $(memory_kib "$collector" VmRSS) KiB after 40 s"
}

blockpipe serve --port 0 --auto-attach >url 2>serve.log &
server=$!
wait_until test -s url
url=$(cat url)
measure_serve
measure_push
