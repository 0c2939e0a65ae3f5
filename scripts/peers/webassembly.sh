#!/usr/bin/env bash
# Emscripten, the source of protobuf-c (the Debian library is native code), and TypeScript.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

have emcc || need_packages emscripten
have npm || need_packages npm
bash "$ROOT/scripts/debian-source.sh" protobuf-c protobuf-c
need_npm typescript typescript@5.9.3
