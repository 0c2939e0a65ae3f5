#!/usr/bin/env bash
# Records two short traces: one of a live session, and one that ends with a rundown.
set -euo pipefail

program='local function f(n) return n % 3 end
while os.clock() < 0.3 do for n = 1, 1000 do f(n) end end'
blockpipe collect --interval 20ms -o session.nettrace -- blockpipe-lua -e "$program"
BLOCKPIPE_OUTPUT=rundown.nettrace BLOCKPIPE_INTERVAL=20ms blockpipe-lua -e "$program"
