#!/usr/bin/env bash
# Builds the browser package, serves its demo page, and runs `blockpipe serve` to watch it with.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
cd "$ROOT"

./dev build
bash scripts/peers/webassembly.sh
bash scripts/build-browser.sh

exec {collector_output}< <(exec blockpipe serve --port 0 --source-root hosts/browser/demo)
collector=$!
exec {pages_output}< <(exec node hosts/browser/demo/server.js build/browser)
pages=$!
trap 'kill "$collector" "$pages" 2>/dev/null' EXIT
read -r -u "$collector_output" view
read -r -u "$pages_output" origin

endpoint=ws${view#http}
cat <<END

Open both in a browser, then click the page under "Connected" in the second. Ctrl+C stops.
  the Lua program  $origin/demo/?ports=${endpoint%/*}/diagnostics,nosuspend
  its profile      $view
END
wait "$collector"
