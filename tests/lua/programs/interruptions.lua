-- Blocks that are left and entered in unusual ways: errors, yields and abandoned coroutines.
local function fails(n)
    if n % 3 == 0 then
        error("multiple of three")
    end
    local missing = n % 5 == 0 and {} or n
    return missing + 10 // (n % 7)
end

local function fails_deep_down(depth)
    return depth < 500 and 1 + fails_deep_down(depth + 1) or error("bottom")
end

local Lazy = {
    __lt = function() return coroutine.yield("lt") end,
    __index = function() return coroutine.yield("index") end,
    __add = function() return coroutine.yield("add") end,
    __concat = function() return coroutine.yield("concat") end,
}

local function yielding_iterator(_, index)
    coroutine.yield("next")
    return index < 3 and index + 1 or nil
end

local function yields_everywhere()
    local lazy, seen = setmetatable({}, Lazy), 0
    for _ = 1, 4 do
        if lazy < lazy then
            seen = seen + 1
        elseif lazy.field then
            seen = seen + 2
        end
        seen = seen + (lazy + 1 and 1 or 0) + (lazy .. "x" and 1 or 0)
        for index in yielding_iterator, nil, 0 do
            seen = seen + index + (pcall(fails, index) and 1 or 0)
        end
    end
    return coroutine.yield(seen)
end

-- Lua 5.4.4 gives the right line for a division by zero only under a hook, such as the oracle's.
local function without_position(message)
    return (message:gsub("^.-:%d+: ", ""))
end

for n = 1, 40 do
    print((pcall(fails, n)))
    print(xpcall(fails, without_position, n))
end
print((pcall(fails_deep_down, 1)))

for round = 1, 6 do
    local thread, steps = coroutine.create(yields_everywhere), 0
    while coroutine.status(thread) == "suspended" and steps < round * 10 do
        steps = steps + 1
        print(coroutine.resume(thread, steps % 3 == 0))
    end
    if round % 2 == 0 then
        coroutine.close(thread)
    end
end
print(pcall(coroutine.wrap(fails), 3))
