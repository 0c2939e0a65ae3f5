#!/usr/bin/env bash
# DevTools' own reader of heap snapshots, and sockets for a Lua server.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

npm_config_ignore_scripts=true need_npm devtools chrome-devtools-mcp@1.13.0
need_packages lua-socket
