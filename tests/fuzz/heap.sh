#!/usr/bin/env bash
# A small Lua heap, as a trace and as a .gcdump.
set -euo pipefail

blockpipe heap -o lua -- blockpipe-lua -e '
    local Class, key = {}, {}
    held = { setmetatable({ key }, Class), setmetatable({ [key] = {} }, { __mode = "k" }), Class }'
blockpipe export lua -o lua.gcdump
