-- Turns counting on and off in the middle of running loops, at every depth of a nest of calls.
local blockpipe = require("blockpipe")

local function leaf(n)
    return n + 1
end

local function counted_between(path, first, last)
    local recording, total = nil, 0
    for n = 1, last + 10 do
        if n == first then
            recording = select(2, pcall(blockpipe.record, path))
        elseif n == last then
            recording:stop()
        else
            total = leaf(total)
        end
    end
    return total
end

local function sleeper()
    while true do
        coroutine.yield(leaf(0))
    end
end

local function outer_loop(start)
    local recording
    for n = 1, 10 do
        if n == 4 then
            recording = coroutine.wrap(start)()
        else
            leaf(n)
        end
    end
    return recording
end

counted_between("loop.nettrace", 100, 351)

local suspended = coroutine.wrap(sleeper)
suspended()
local recording = outer_loop(function()
    local handle
    table.sort({ 2, 1 }, function(a, b)
        handle = handle or blockpipe.record("nested.nettrace")
        return a < b
    end)
    return handle
end)
for _ = 1, 20 do
    suspended()
end
recording:stop()
suspended()
