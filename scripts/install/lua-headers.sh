#!/usr/bin/env bash
# The headers of the other releases that get a module. Debian 12 has no Lua 5.5.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_packages liblua5.1-0-dev liblua5.2-dev liblua5.3-dev
if [ ! -e /usr/include/lua5.5/lua.h ] && have micromamba; then
    need_conda lua5.5 lua=5.5.0
fi
