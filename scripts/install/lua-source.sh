#!/usr/bin/env bash
# The distribution's Lua 5.4 source, with its security fixes, in .deps/lua.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

if have apt-get; then
    bash "$ROOT/scripts/debian-source.sh" lua5.4 lua
elif [ ! -d "$DEPS/lua" ]; then
    say "there is no apt here: name a Lua 5.4 source tree with -DBLOCKPIPE_LUA_SOURCE_DIR=FOLDER"
fi
