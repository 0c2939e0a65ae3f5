-- Usage: portable.lua [SECONDS]
-- Runs on every release: functions in each kind of place, reached through coroutines and C.
local Account = {}

function Account.spin(rounds)
    local sum = 0
    for round = 1, rounds do
        sum = (sum * 31 + round) % 1009
    end
    return sum
end

function Account:deposit()
    return self.spin(20000) + 1
end

local routes = {
    get = function()
        return Account:deposit() + 1
    end,
    function()
        local _ = "end function" --[[ function ]] .. [==[ end ]] ]==]
        return { Account.spin(20000) }
    end,
}

local function counter()
    return function()
        coroutine.yield(routes.get())
    end
end

local function rank(list)
    table.sort(list, function(left, right)
        return routes[1]() and left < right
    end)
end

local task = coroutine.wrap(function()
    while true do
        coroutine.yield(coroutine.resume(coroutine.create(counter())))
    end
end)

local turns = 0
repeat
    turns = turns + 1
    task()
    rank({ 2, 1 })
until turns >= 5 and os.clock() >= tonumber(... or 0)
