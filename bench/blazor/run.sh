#!/usr/bin/env bash
# What probes cost .NET in Chromium, and what a profile buys from its ahead-of-time compiler. The
# five links take most of the time. BLOCKPIPE_BENCH_FOLDER names a folder that keeps the builds; those
# that are in it already are not made again.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"
# shellcheck source=scripts/browser-apps.sh
. "$ROOT/scripts/browser-apps.sh"
# shellcheck source=bench/blazor/toolchain.sh
. "$ROOT/bench/blazor/toolchain.sh"

APP=bench/blazor/app
PROBED=(-p:Blockpipe=download -p:BlockpipeFramework=true)

bash "$ROOT/scripts/peers/browsers.sh"
need_browser_package
need_packages brotli
export NODE_PATH=$DEPS/playwright/node_modules
work=$(realpath "${BLOCKPIPE_BENCH_FOLDER:-$(mktemp -d)}")
[ -n "${BLOCKPIPE_BENCH_FOLDER-}" ] || trap 'rm -rf "$work"' EXIT
mkdir -p "$work"
cd "$work"

drive() {
    node "$ROOT/bench/blazor/drive.cjs" "$@"
}

# publish DOTNET SOURCE NAME [OPTION]...
publish() {
    [ ! -d "$3/out/wwwroot" ] || return 0
    say "building $3"
    copy_app "$ROOT/$2" "$3"
    [[ $* != *-p:Blockpipe=* ]] ||
        quietly dotnet add "$3" package Blockpipe.Browser --version '*' --no-restore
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
            print $1 "-time", $5 / time >>"ratios.txt"
            print $1 "-runtime", $2 / runtime >>"ratios.txt"
        }'
}

# compile_from_profile SOURCE NAME [OPTION]...: builds NAME-interpreter, -blocks and -our-profile.
compile_from_profile() {
    publish dotnet "$1" "$2-interpreter" "${@:3}"
    publish dotnet "$1" "$2-blocks" "${PROBED[@]}" "${@:3}"
    if [ ! -f "$2.aotprofile" ]; then
        drive train "$2-blocks/out/wwwroot" "$2.nettrace"
        quietly blockpipe export "$2.nettrace" -o "$2.aotprofile"
    fi
    publish link_app "$1" "$2-our-profile" -p:RunAOTCompilation=true \
        "-p:WasmAotProfilePath=$work/$2.aotprofile" "${@:3}"
}

ratio() {
    awk -v name="$1" '$1 == name { print $2 }' ratios.txt
}

# at_most NAME CEILING
at_most() {
    awk -v value="$(ratio "$1")" -v ceiling="$2" 'BEGIN { exit !(value > 0 && value <= ceiling) }' ||
        missed+=("$1 is $(ratio "$1"), over $2")
}

compile_from_profile "$APP" json -p:Workload=Json
publish link_app "$APP" json-full-aot -p:Workload=Json -p:RunAOTCompilation=true
compile_from_profile "$APP" markdig -p:Workload=Markdown
publish link_app "$APP" markdig-full-aot -p:Workload=Markdown -p:RunAOTCompilation=true
compile_from_profile examples/blazor shop
publish dotnet "$APP" json-calls -p:Workload=Json "${PROBED[@]}" -p:BlockpipeCounts=calls
publish dotnet "$APP" json-covered -p:Workload=Json "${PROBED[@]}" -p:BlockpipeCounts=covered
publish dotnet "$APP" json-blocks-samples -p:Workload=Json "${PROBED[@]}" -p:BlockpipeSamples=true

rm -f ratios.txt
echo "In Chromium, with the framework probed too: trained on one input, and measured on another"
table json-{interpreter,calls,blocks,covered,blocks-samples,our-profile,full-aot}
table markdig-{interpreter,blocks,our-profile,full-aot}
echo "The Blazor example: from a click on its JSON button to the updated page"
table shop-{interpreter,our-profile}

missed=()
at_most json-calls-time 1.15
at_most json-blocks-time 1.5
at_most json-our-profile-time 0.20
at_most json-our-profile-time "$(ratio json-full-aot-time)"
at_most json-our-profile-runtime 1.3
[ ${#missed[@]} -eq 0 ] || fail "$(printf '%s; ' "${missed[@]}")see the tables"
