-- Usage: stalls.lua MODE
-- Collects in one frame, and only computes in another. Prints the nanoseconds of the collections.
local blockpipe, now = require("blockpipe"), require("stopwatch")
if not jit then -- luacheck: ignore
    collectgarbage(...)
end

local held = {}
for index = 1, 4e5 do
    held[index] = { index }
end

local function collect()
    local start = now()
    for _ = 1, 8 do
        collectgarbage()
    end
    return now() - start
end

local function compute()
    local sum, deadline = 0, now() + 5e7
    while now() < deadline do
        sum = sum + #held
    end
end

local recording = assert(blockpipe.record("trace"))
blockpipe.frame_begin("collect")
print(collect())
blockpipe.frame_begin("compute")
compute()
blockpipe.frame_end()
assert(recording:stop())
