-- Generators that feed each other, and errors that are caught inside and outside them.
local function numbers(last)
    return coroutine.wrap(function()
        for number = 1, last do
            coroutine.yield(number)
        end
    end)
end

local function checked(number)
    if number % 16 == 0 then
        error({ number = number })
    end
    return number * 2
end

local function doubler(source)
    return coroutine.create(function()
        for number in source do
            local ok, result = pcall(checked, number)
            coroutine.yield(ok and result or result.number)
        end
        error("exhausted", 0)
    end)
end

return function(rounds)
    local total = 0
    for _ = 1, rounds * 10 do
        local stage = doubler(numbers(100))
        repeat
            local ok, value = coroutine.resume(stage)
            total = total + (ok and value or 0)
        until not ok
    end
    return total
end
