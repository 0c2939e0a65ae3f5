#!/usr/bin/env bash
# DevTools' own reader of heap snapshots, sockets for a Lua server, a Lua whose frames cannot be
# walked while its stack moves, and a Python whose collector hides frozen objects.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

npm_config_ignore_scripts=true need_npm devtools chrome-devtools-mcp@1.13.0
need_packages lua5.3 lua5.4 lua-socket
need_conda lua5.4.8 lua=5.4.8
need_conda python-early python=3.12.3
