#!/usr/bin/env bash
# What a profile buys from .NET's ahead-of-time compiler, in Chromium. The five links take most of
# the time.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"
# shellcheck source=bench/blazor/toolchain.sh
. "$ROOT/bench/blazor/toolchain.sh"
# shellcheck source=bench/blazor/builds.sh
. "$ROOT/bench/blazor/builds.sh"

APP=bench/blazor/app
PROBED=(-p:Blockpipe=download -p:BlockpipeFramework=true)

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

compile_from_profile "$APP" json -p:Workload=Json
publish link_app "$APP" json-full-aot -p:Workload=Json -p:RunAOTCompilation=true
compile_from_profile "$APP" markdig -p:Workload=Markdown
publish link_app "$APP" markdig-full-aot -p:Workload=Markdown -p:RunAOTCompilation=true
compile_from_profile examples/blazor shop

echo "In Chromium: trained on one input, and measured on another"
table json-{interpreter,our-profile,full-aot}
table markdig-{interpreter,our-profile,full-aot}
echo "The Blazor example: from a click on its JSON button to the updated page"
table shop-{interpreter,our-profile}

at_most json-our-profile-time 0.20
at_most json-our-profile-time "$(ratio json-full-aot-time)"
at_most json-our-profile-runtime 1.3
fail_if_missed
