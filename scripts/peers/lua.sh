#!/usr/bin/env bash
# The system's Lua, and real programs to profile.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_packages lua5.4 liblua5.4-dev luarocks lua-check lua-penlight lua-filesystem
