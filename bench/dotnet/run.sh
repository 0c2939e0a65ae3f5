#!/usr/bin/env bash
# What blockpipe-dotnet's probes cost in optimised code: one xunit test of Newtonsoft.Json.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

need_dotnet
have blockpipe-dotnet || quietly "$ROOT/dev" build
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export BLOCKPIPE_CACHE=$work/cache BEST_TURN=$work/best
ours=RunConfiguration.DotNetHostPath=$(command -v blockpipe-dotnet)

cp -r "$ROOT/bench/dotnet/timed" .
cp "$ROOT/tests/pgo/workloads/JsonApp/Program.cs" timed
quietly dotnet build timed -c Release -o built --disable-build-servers

# row LABEL COMMAND...: the first is the baseline.
row() {
    rm -f best
    quietly "${@:2}"
    baseline=${baseline-$(<best)}
    awk -v label="$1" -v time="$(<best)" -v baseline="$baseline" \
        'BEGIN { printf "%-44s %7.2f ms %6.2f\n", label, time, time / baseline }'
}

echo "Ten round trips in optimised code: CPU time of the best turn"
row "dotnet" dotnet test built/Timed.dll
row "blockpipe-dotnet, calls" env BLOCKPIPE_COUNTS=calls dotnet test built/Timed.dll -- "$ours"
row "blockpipe-dotnet, blocks" dotnet test built/Timed.dll -- "$ours"
