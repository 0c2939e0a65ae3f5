-- Prints what the functions that the module replaces do in their corners.
local function show(...)
    local parts = table.pack(...)
    for index = 1, parts.n do
        parts[index] = tostring(parts[index]):gsub("0x%x+", "ADDRESS")
    end
    print(parts.n, table.concat(parts, " ", 1, math.min(parts.n, 4)))
end

local function echo(...)
    return coroutine.yield(...)
end

local function fails_while_closing()
    local _ <close> = setmetatable({}, { __close = function() error("second") end })
    error("first")
end

local thread = coroutine.create(echo)
show(coroutine.resume(thread, 1, nil, 3))
show(coroutine.resume(thread, table.unpack({}, 1, 500)))
show(coroutine.resume(thread))
show(coroutine.resume(coroutine.running()))
show(coroutine.resume(coroutine.create(error), {}))
show(coroutine.resume(coroutine.create(fails_while_closing)))
show(pcall(coroutine.resume, 5))
show(pcall(coroutine.wrap))

local wrapped = coroutine.wrap(echo)
show(wrapped())
show(wrapped(table.unpack({}, 1, 500)))
show(pcall(function() wrapped() end))
show(pcall(function() coroutine.wrap(error)("text") end))
show(pcall(coroutine.wrap(error), 42))
show(pcall(coroutine.wrap(fails_while_closing)))

local slow_to_close = coroutine.create(function()
    local _ <close> = setmetatable({}, {
        __close = function()
            local total = 0
            for index = 1, 2000000 do
                total = total + index
            end
            show(total)
        end,
    })
    coroutine.yield()
end)
coroutine.resume(slow_to_close)
show(coroutine.close(slow_to_close))

local itself
itself = coroutine.wrap(function() return pcall(itself, 1, 2) end)
show(itself())

local function nest()
    return coroutine.wrap(nest)()
end
show(select(2, pcall(nest)):match("stack overflow"))

show(debug.gethook())
debug.sethook(echo, "", 1000000)
show(debug.gethook())
debug.sethook()
show(debug.gethook(thread))
