-- The language's darker corners: closing, goto, failing handlers, dumps and very large functions.
local function show(...)
    local parts = table.pack(...)
    for index = 1, parts.n do
        parts[index] = tostring(parts[index]):gsub("0x%x+", "ADDRESS")
    end
    print(table.concat(parts, " "))
end

local function closer(action)
    return setmetatable({}, { __close = action })
end

local function jumps(limit)
    local turns, captured = 0, {}
    ::again::
    turns = turns + 1
    for outer = 1, 3 do
        local _ <close> = closer(function() captured[#captured + 1] = outer end)
        for inner in next, { 1, 2, 3 }, nil, closer(function() turns = turns + 0 end) do
            if inner == outer then
                goto continue
            elseif inner + turns == limit then
                goto done
            end
        end
        ::continue::
    end
    if turns < limit then
        goto again
    end
    ::done::
    return turns, #captured
end

local function starts_with_label(n)
    ::top::
    n = n - 1
    if n % 4 ~= 0 then
        goto top
    end
    if n > 0 then
        return starts_with_label(n)
    end
end

local function closes_badly(n)
    local _ <close> = closer(function(_, problem) show("outer", problem) end)
    local _ <close> = n % 2 == 0 and closer(function() error("closing", 0) end) or nil
    if n % 3 == 0 then
        error("body", 0)
    end
    return n > 2 and n < 5, n == 1
end

local function handler_fails(depth)
    if depth < 5 then
        error(depth + 1)
    end
    return "gave up at " .. depth
end

local Raises = {}
for _, event in ipairs({ "eq", "lt", "le", "len", "unm", "concat", "newindex", "call", "shl" }) do
    Raises["__" .. event] = function()
        if coroutine.isyieldable() and coroutine.yield(event) then
            return true
        end
        error(event, 2)
    end
end

local function uses_metamethod(which)
    local a, b = setmetatable({}, Raises), setmetatable({}, Raises)
    if which == 1 then
        return a == b
    elseif which == 2 then
        while a < 1 and 2 <= b do
            which = #a
        end
    elseif which == 3 then
        repeat
            a.field = -a
        until 1 << a
    elseif which == 4 then
        for _ in a do
            which = "x" .. a .. "y" .. b
        end
    end
    return a(which)
end

local function large_function(branches)
    local lines = { "local n, total = ..., 0", "for _ = 1, 2 do" }
    for index = 1, branches do
        lines[#lines + 1] = ("if n %% %d == 0 then total = total + %d.5 end"):format(index, index)
    end
    lines[#lines + 1] = "end return total, #{" .. ("1,"):rep(600) .. "}"
    return load(table.concat(lines, "\n"), "=large")
end

local function inspects(...)
    for level = 1, 2 do
        local about = debug.getinfo(level, "lntu")
        show(about.currentline, about.name, about.istailcall, debug.getlocal(level, 1))
    end
    return debug.traceback(select("#", ...), 1):match("^.-\n.-\n.-\n")
end

local function all()
    for n = 1, 6 do
        show(jumps(n), starts_with_label(n * 5))
        show(pcall(closes_badly, n))
        show(xpcall(error, handler_fails, n))
        show(pcall(uses_metamethod, n))
    end
    show((xpcall(error, error)))
    show(pcall(string.gsub, "abc", ".", closes_badly))
    show(inspects(1, 2))
end

for _, mode in ipairs({ "generational", "incremental" }) do
    collectgarbage(mode)
    all()
    for answers = 0, 40, 8 do
        local thread, step = coroutine.create(all), 0
        while coroutine.resume(thread, step % 5 ~= 0) and step < answers do
            step = step + 1
        end
        show(coroutine.close(thread))
    end
end

local dying = coroutine.create(function()
    local _ <close> = closer(function() return jumps(3) and closes_badly(2) end)
    coroutine.yield()
end)
coroutine.resume(dying)
show(coroutine.close(dying))

local large = large_function(3000)
local dump = string.dump(large)
show(large(360), dump == string.dump(large), string.unpack("j", dump, #dump // 2))
show(load(string.dump(large, true))(7))
