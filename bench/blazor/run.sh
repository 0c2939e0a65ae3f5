#!/usr/bin/env bash
# What probes cost .NET in Chromium, and what a profile buys from its ahead-of-time compiler. The
# five links take about half an hour.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"
# shellcheck source=scripts/browser-apps.sh
. "$ROOT/scripts/browser-apps.sh"
# shellcheck source=bench/blazor/toolchain.sh
. "$ROOT/bench/blazor/toolchain.sh"

bash "$ROOT/scripts/peers/chromium.sh"
need_browser_package
need_packages brotli
export NODE_PATH=$DEPS/playwright/node_modules
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

drive() {
    node "$ROOT/bench/blazor/drive.cjs" "$@"
}

# publish DOTNET SOURCE NAME [OPTION]...
publish() {
    say "building $3"
    copy_app "$ROOT/$2" "$3"
    quietly "$1" publish "$3" -o "$3/out" --disable-build-servers -p:CompressionEnabled=false "${@:4}"
}

# packed_size PACKER FILE...
packed_size() {
    local file
    for file in "${@:2}"; do
        "$1" -9 <"$file"
    done | wc -c
}

# table NAME...: the first is the baseline.
table() {
    local name files
    drive time "${@/%//out/wwwroot}" >times.txt
    for name in "$@"; do
        files=$name/out/wwwroot/_framework
        echo "$name" "$(packed_size gzip "$files"/dotnet.native*.wasm)" \
            "$(packed_size brotli "$files"/dotnet.native*.wasm)" "$(packed_size gzip "$files"/*.wasm)"
    done | paste - times.txt | awk '
        NR == 1 {
            runtime = $2; all = $4; time = $5
            printf "%-22s %16s %18s %10s %18s\n", "", "a round", "runtime, gzip", "Brotli", "all .wasm, gzip"
        }
        {
            printf "%-22s %7.2f ms %5.2f %9.2f MB %5.2f %7.2f MB %9.2f MB %5.2f\n", $1, $5, $5 / time,
                $2 / 1e6, $2 / runtime, $3 / 1e6, $4 / 1e6, $4 / all
        }'
}

measure_workload() {
    local name=${1,,} app=bench/blazor/app workload=-p:Workload=$1
    local probed=("$workload" -p:Blockpipe=download -p:BlockpipeFramework=true)
    publish dotnet "$app" "$name-interpreter" "$workload"
    publish dotnet "$app" "$name-calls" "${probed[@]}" -p:BlockpipeCounts=calls
    publish dotnet "$app" "$name-blocks" "${probed[@]}"
    publish dotnet "$app" "$name-blocks-samples" "${probed[@]}" -p:BlockpipeSamples=true
    drive train "$name-blocks/out/wwwroot" "$name.nettrace"
    quietly blockpipe export "$name.nettrace" -o "$name.aotprofile"
    publish link_app "$app" "$name-our-profile" "$workload" -p:RunAOTCompilation=true \
        "-p:WasmAotProfilePath=$work/$name.aotprofile"
    publish link_app "$app" "$name-full-aot" "$workload" -p:RunAOTCompilation=true
    table "$name"-{interpreter,calls,blocks,blocks-samples,our-profile,full-aot}
}

measure_blazor() {
    copy_app "$ROOT/examples/blazor" shop-blocks
    quietly dotnet add shop-blocks package Blockpipe.Browser --version '*' --no-restore
    quietly dotnet publish shop-blocks -o shop-blocks/out --disable-build-servers \
        -p:CompressionEnabled=false -p:Blockpipe=download -p:BlockpipeFramework=true
    drive train shop-blocks/out/wwwroot shop.nettrace
    quietly blockpipe export shop.nettrace -o shop.aotprofile
    publish dotnet examples/blazor shop-interpreter
    publish link_app examples/blazor shop-our-profile -p:RunAOTCompilation=true \
        "-p:WasmAotProfilePath=$work/shop.aotprofile"
    table shop-{interpreter,our-profile}
}

echo "In Chromium, with the framework probed too: trained on one input, and measured on another"
measure_workload Json
measure_workload Markdown
echo "The Blazor example: from a click on its JSON button to the updated page"
measure_blazor
