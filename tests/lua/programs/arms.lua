-- Branches whose arms no block counts, of which some go one way and some both.
local function starts_with_test(flag)
    if flag then
        flag = 1
    end
    return flag
end

local function only_enters(flag)
    if flag then
        flag = 1
    end
    return flag
end

local function starts_with_loop(n)
    while n > 0 do
        if n == 3 then
            break
        end
        n = n - 1
    end
    return n
end

local function searches(items)
    for _, item in ipairs(items) do
        if item then
            break
        end
    end
    return items
end

local function always_finds(items)
    for _, item in ipairs(items) do
        if item then
            break
        end
    end
    return items
end

local function only_empty(items, last)
    for _, item in pairs(items) do
        if item then
            break
        end
    end
    for n = 1, last do
        if n > 1 then
            break
        end
    end
    return items
end

local function yields(left)
    for value in coroutine.yield do
        if value == 1 then
            break
        end
    end
    if left < left then
        left = nil
    end
    return left
end

for n = 1, 5 do
    starts_with_test(n < 5)
    only_enters(true)
    starts_with_loop(6 - n)
    searches({ n < 5 })
    always_finds({ false, true })
    only_empty({}, 0)
end

local task = coroutine.wrap(yields)
task(setmetatable({}, { __lt = coroutine.yield }))
task(2)
task(nil)
task(false)
