#!/usr/bin/env bash
# What probes cost .NET's interpreter in Chromium, with the framework probed too.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"
# shellcheck source=bench/blazor/builds.sh
. "$ROOT/bench/blazor/builds.sh"

APP=bench/blazor/app
PROBED=(-p:Blockpipe=download -p:BlockpipeFramework=true)

publish dotnet "$APP" json-interpreter -p:Workload=Json
publish dotnet "$APP" markdig-interpreter -p:Workload=Markdown
for counts in calls blocks covered; do
    publish dotnet "$APP" "json-$counts" -p:Workload=Json "${PROBED[@]}" "-p:BlockpipeCounts=$counts"
    publish dotnet "$APP" "markdig-$counts" -p:Workload=Markdown "${PROBED[@]}" \
        "-p:BlockpipeCounts=$counts"
done
publish dotnet "$APP" json-blocks-samples -p:Workload=Json "${PROBED[@]}" -p:BlockpipeSamples=true

table json-{interpreter,calls,blocks,covered,blocks-samples}
table markdig-{interpreter,calls,blocks,covered}

at_most json-calls-time 1.15
at_most json-blocks-time 1.5
fail_if_missed
