#!/usr/bin/env bash
# What recording a running .NET process costs the collector, beside dotnet-trace.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"
need_packages time jq
bash "$ROOT/scripts/peers/dotnet-tools.sh"
bash "$ROOT/scripts/peers/dotnet-programs.sh"

work=$(mktemp -d)
export TMPDIR=$work
trap 'jobs -p | xargs -r kill -KILL 2>/dev/null; rm -rf "$work"' EXIT
cd "$work"

# The workload runs until its input closes, at the end of this script.
mkfifo input output
dotnet "$DEPS/dotnet-workload/Workload.dll" spin <input >output &
workload=$!
exec 3>input 4<output
read -r _ <&4

# measure NAME COMMAND...: the command records to NAME.nettrace.
measure() {
    local name=$1 user system kib
    shift
    quietly /usr/bin/time -o "$name.time" -f '%U %S %M' "$@" -o "$name.nettrace" </dev/null
    read -r user system kib <"$name.time"
    echo "$name $user $system $kib $(blockpipe report "$name.nettrace" --json | jq .sample_count)"
}

echo "Recording a .NET process for 10 s"
{
    measure dotnet-trace dotnet-trace collect -p "$workload" --duration 00:00:00:10
    measure blockpipe blockpipe collect -p "$workload" --duration 10s
} | awk '
    NR == 1 {
        base_cpu = $2 + $3
        base_kib = $4
        printf "%-14s %8s %6s %9s %6s %8s\n", "collector", "CPU", "ratio", "memory", "ratio", "samples"
    }
    {
        printf "%-14s %6.2f s %6.2f %5.1f MiB %6.2f %8d\n",
            $1, $2 + $3, ($2 + $3) / base_cpu, $4 / 1024, $4 / base_kib, $5
    }'
exec 3>&-
wait "$workload"
