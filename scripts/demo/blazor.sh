#!/usr/bin/env bash
# Builds a Blazor app with the NuGet package, serves it, and runs `blockpipe serve` to watch it with.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
# shellcheck source=scripts/browser-apps.sh
. "$ROOT/scripts/browser-apps.sh"
cd "$ROOT"

./dev build
need_browser_package
app=build/blazor-demo
rm -rf "$app"
copy_app examples/blazor "$app"
quietly dotnet add "$app" package Blockpipe.Browser --version '*' --no-restore

exec {collector_output}< <(exec blockpipe serve --port 0 --auto-attach --source-root "$app")
started=("$!")
trap 'kill "${started[@]}" 2>/dev/null' EXIT
read -r -u "$collector_output" view
endpoint=ws${view#http}

say "publishing examples/blazor"
quietly dotnet publish "$app" -o "$app/bin/site" --disable-build-servers \
    -p:CompressionEnabled=false -p:BlockpipeSamples=true "-p:Blockpipe=${endpoint%/*}/diagnostics"
exec {pages_output}< <(exec node hosts/browser/demo/server.js "$app/bin/site/wwwroot")
started+=("$!")
read -r -u "$pages_output" origin

cat <<END

Open both in a browser, click in the first, and watch the counts in the second. Ctrl+C stops.
  the Blazor app  $origin/
  its profile     $view
END
if [ -n "${DISPLAY-}${WAYLAND_DISPLAY-}" ] && have chromium; then
    chromium "$origin/" "$view" >/dev/null 2>&1 &
fi
wait "${started[0]}"
