#!/usr/bin/env bash
# Builds the npm package and the demo page into build/browser.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
cd "$ROOT"

# Debian's emscripten finds its own modules only this way when node comes from elsewhere.
export NODE_PATH=/usr/share/nodejs${NODE_PATH:+:$NODE_PATH}
quietly emcmake cmake -S . -B build/browser -G Ninja -DBLOCKPIPE_DEPS_DIR="$DEPS"
cmake --build build/browser -j "$(nproc)" "$@"
