#!/usr/bin/env bash
# The system's Luas, and real programs to profile.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_packages lua5.1 lua5.2 lua5.3 lua5.4 liblua5.4-dev luajit libluajit-5.1-dev luarocks lua-check \
    lua-penlight lua-filesystem lua-busted
