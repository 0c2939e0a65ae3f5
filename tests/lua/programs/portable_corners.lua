-- Prints what the functions that the module replaces do in their corners, on every release.
local unpack = table.unpack or rawget(_G, "unpack")

local function show(...)
    local parts = {}
    for index = 1, math.min(select("#", ...), 4) do
        parts[index] = tostring((select(index, ...))):gsub("0x%x+", "ADDRESS")
    end
    print(select("#", ...), table.concat(parts, " "))
end

local function echo(...)
    return coroutine.yield(...)
end

local thread = coroutine.create(echo)
show(coroutine.resume(thread, 1, nil, 3))
show(coroutine.resume(thread, unpack({}, 1, 500)))
show(coroutine.resume(thread))
show(pcall(coroutine.resume, 5))
show(pcall(coroutine.wrap))

local outer, failing
outer = coroutine.create(function()
    show(coroutine.resume(outer))
    show(coroutine.wrap(function() return coroutine.resume(outer) end)())
end)
show(coroutine.resume(outer))
failing = coroutine.create(function() error({}) end)
show(coroutine.resume(failing))
show(coroutine.resume(failing))

local wrapped = coroutine.wrap(echo)
show(wrapped())
show(wrapped(unpack({}, 1, 500)))
show(pcall(function() wrapped() end))
show(pcall(function() coroutine.wrap(function() error("text") end)() end))
show(pcall(function() coroutine.wrap(function() error(42, 0) end)() end))

show(debug.gethook())
debug.sethook(echo, "", 1000000)
show(debug.gethook())
debug.sethook()
show(debug.gethook(thread))
show(package.loaded.blockpipe, os.getenv("LUA_INIT"), rawget(_G, "greeting"))
