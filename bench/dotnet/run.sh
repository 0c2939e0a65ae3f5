#!/usr/bin/env bash
# What blockpipe-dotnet's probes cost in optimised code beside coverlet's, and whether the two agree.
# Both run one xunit test of Newtonsoft.Json under `dotnet test`.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

need_dotnet
have blockpipe-dotnet || quietly "$ROOT/dev" build
have ilspycmd || quietly dotnet tool install --tool-path "$DEPS/bin" ilspycmd --version 9.1.0.7988
work=${1-$(mktemp -d)}
[ $# -gt 0 ] || trap 'rm -rf "$work"' EXIT
cd "$work"
export BLOCKPIPE_CACHE=$work/cache BEST_TURN=$work/best
ours=RunConfiguration.DotNetHostPath=$(command -v blockpipe-dotnet)
coverlet=DataCollectionRunSettings.DataCollectors.DataCollector.Configuration

# The library's package has no symbols, without which coverlet does nothing. A decompiler makes some.
build() {
    cp -r "$ROOT/bench/dotnet/timed" "$ROOT/tests/pgo/workloads/JsonApp/Program.cs" .
    mv Program.cs timed
    quietly dotnet build timed -c Release -o bare --disable-build-servers
    cp -r bare lines
    DOTNET_ROLL_FORWARD=Major quietly ilspycmd --disable-updatecheck -genpdb -o lines \
        lines/Newtonsoft.Json.dll
}

# row LABEL COMMAND...: the first is the baseline.
row() {
    rm -f best
    quietly "${@:2}"
    baseline=${baseline-$(<best)}
    awk -v label="$1" -v time="$(<best)" -v baseline="$baseline" \
        'BEGIN { printf "%-44s %7.2f ms %6.2f\n", label, time, time / baseline }'
}

# with_coverlet FOLDER SETTING. The test passes even if coverlet did nothing, so its file is checked.
with_coverlet() {
    local packages=${NUGET_PACKAGES-$HOME/.nuget/packages}
    dotnet test lines/Timed.dll --collect 'XPlat Code Coverage' --results-directory "$1" \
        --test-adapter-path "$packages/coverlet.collector/6.0.4/build/netstandard2.0" -- \
        "$coverlet".{"$2",Format=lcov,ExcludeAssembliesWithoutSources=None} \
        "$coverlet.Include=[Newtonsoft.Json]*" && grep -q '^DA:' "$1"/*/coverage.info
}

# Prints "FILE:LINE RAN" for each line of the library in an lcov file.
lines_of() {
    awk -F '[:,]' '/^SF:/ { file = $0; sub(/.*Newtonsoft[.\/\\]Json[.\/\\]/, "", file); own = file != $0 }
        own && /^DA:/ { print file ":" $2, ($3 > 0) }' "$1" | sort -u
}

compare_lines() {
    blockpipe export lines.nettrace --format lcov -o ours.info 2>/dev/null
    join -a 1 -a 2 -e - -o 0,1.2,2.2 <(lines_of ours.info) <(lines_of results/*/coverage.info) |
        tee lines.txt | awk '{ kind[$2 == "-" ? 0 : $3 == "-" ? 1 : $2 == $3 ? 2 : 3]++; ran += $2 == 1 }
        END { printf "Lines: %d agree (we saw %d run), %d differ; %d only ours, %d only coverlet\n",
            kind[2], ran, kind[3], kind[1], kind[0] }'
}

[ -d lines ] || build
rm -rf results counted
echo "Ten round trips in optimised code: CPU time of the best turn"
row "dotnet" dotnet test bare/Timed.dll
row "blockpipe-dotnet, calls" env BLOCKPIPE_COUNTS=calls dotnet test bare/Timed.dll -- "$ours"
row "blockpipe-dotnet, blocks" dotnet test bare/Timed.dll -- "$ours"
row "blockpipe-dotnet, blocks, lines and branches" \
    env BLOCKPIPE_OUTPUT="$work/lines.nettrace" dotnet test lines/Timed.dll -- "$ours"
row "coverlet, one hit (its fastest)" with_coverlet results SingleHit=true
row "coverlet, counts" with_coverlet counted SingleHit=false
compare_lines
