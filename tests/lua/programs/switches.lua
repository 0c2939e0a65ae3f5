-- Starts and stops recording inside finalizers, hooks, metamethods, an error handler and lua_close.
-- With the argument "dry" it only pretends to, and must print the same.
local dry, switches, recording = ... == "dry", 0, nil
local record = not dry and require("blockpipe").record

local function switch()
    switches = switches + 1
    if recording then
        recording = assert(recording:stop()) and nil
    elseif record then
        local counts = switches % 4 == 1 and "calls" or nil
        recording = assert(record("switched.nettrace", { interval = 50e-6, counts = counts }))
    end
end

local function spin(turns)
    while turns > 0 do
        turns = turns - 1
    end
end

local switcher = setmetatable({}, {
    __lt = function() return switch() or true end,
    __close = function() return switch() or coroutine.yield("closing") end,
})

local function overflows()
    return 1 + overflows()
end

for _, mode in ipairs({ "generational", "incremental" }) do
    collectgarbage(mode)
    for index = 1, 1000 do
        load("return function() return " .. index .. " end")()()
        if index % 200 == 0 then
            setmetatable({}, { __gc = function() switch() spin(3) load("return")() end })
        end
    end
    collectgarbage()
end

local events = {}
debug.sethook(function(event, line)
    events[#events + 1] = line or event
    return #events % 23 == 0 and switch()
end, "crl")
for _ = 1, 10 do
    spin(4)
    pcall(error)
end
debug.sethook()
print(table.concat(events, " "))

for steps = 1, 3 do
    local thread = coroutine.create(function()
        for _ = 1, 2 do
            local _ <close> = switcher < switcher and switcher
        end
    end)
    for _ = 1, steps do
        print(coroutine.resume(thread))
    end
    print(coroutine.close(thread))
end

print(xpcall(overflows, function(message)
    switch() spin(10000) switch() spin(10000)
    return message:match("stack overflow")
end))

debug.getregistry().last = setmetatable({}, {
    __gc = function()
        switch() spin(10000) switch()
        print(switches)
        return recording and recording:stop()
    end,
})
