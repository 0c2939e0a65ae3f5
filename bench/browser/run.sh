#!/usr/bin/env bash
# The cost of the provider in WebAssembly, against plain Lua built the same way.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

bash "$ROOT/scripts/peers/webassembly.sh"
quietly bash "$ROOT/scripts/build-browser.sh" --target all browser_baseline
cd "$ROOT/build/browser"
find package -name "*.js*" ! -name native.js -exec cp -t baseline {} +

echo "== Lua in WebAssembly, under node $(node --version)"
# A loop that never returns would otherwise stay in V8's baseline tier.
node --no-liftoff "$ROOT/bench/browser/compare.mjs" . \
    "$ROOT"/bench/lua/programs/{calls,loops,tables,strings,coroutines,objects}.lua
