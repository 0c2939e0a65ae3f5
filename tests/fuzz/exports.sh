#!/usr/bin/env bash
# Small Lua traces in each mode, and a merge of two versions of one file.
set -euo pipefail

record() {
    BLOCKPIPE_OUTPUT=$1.nettrace BLOCKPIPE_COUNTS=$2 blockpipe-lua seed.lua
}

cat >seed.lua <<'LUA'
local function check(n) if n < 0 then error("negative") end return n end
local resume = coroutine.wrap(function() while true do coroutine.yield(check(1)) end end)
pcall(check, -1)
for _ = 1, 30000 do resume() end
LUA
for counts in none calls blocks; do
    record "$counts" "$counts"
done
sed -i '1s/n < 0/n < 0 or n > 9/; 1i -- moved' seed.lua
record edited blocks
blockpipe merge blocks.nettrace edited.nettrace -o merged.nettrace 2>/dev/null
rm seed.lua
