-- The work planted in each application. It measures its own share, so that whatever a busy machine
-- adds to either function is known.
local work = { in_hot = 0, in_cold = 0 }
local now = require("stopwatch")

local function hot(rounds)
    local sum = 0
    for round = 1, rounds do
        sum = (sum * 31 + round) % 1009
    end
    return sum
end

local function cold(rounds)
    local sum = 0
    for round = 1, rounds do
        sum = (sum * 31 + round) % 1009
    end
    return sum
end

-- A process that waits for a processor cannot sample itself, so the wait goes to wherever its next
-- sample falls. Only turns that outlast many time slices keep that from being a matter of chance.
function work.run(calls)
    local first, second
    local start = now()
    for _ = 1, calls do
        first = hot(300000)
    end
    local middle = now()
    for _ = 1, calls do
        second = cold(100000)
    end
    work.in_hot, work.in_cold = work.in_hot + middle - start, work.in_cold + now() - middle
    return string.format("%d %d", first, second)
end

function work.times()
    return string.format("times %.0f %.0f", work.in_hot, work.in_cold)
end

--- Answers a line of the test: "times", or a number of calls.
function work.answer(line)
    if line == "times" then
        return work.times()
    end
    return "result " .. work.run(tonumber(line))
end

return work
