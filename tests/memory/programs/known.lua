-- Allocates known amounts by turns, and prints them as the collector counts them.
local TURNS = 2500
local kept = {}
local piece = ("x"):rep(20000)

local function small()
    for i = 1, 1000 do
        local _ = { i }
    end
end

local function large()
    return piece .. piece .. piece .. piece
end

local function keep()
    for _ = 1, 4 do
        kept[#kept + 1] = piece .. "k"
    end
end

local function bytes_of(step)
    collectgarbage("stop")
    step()
    local before = collectgarbage("count")
    step()
    local bytes = (collectgarbage("count") - before) * 1024
    collectgarbage("restart")
    return bytes * TURNS
end

local FORMAT = '{"small":%.0f,"large":%.0f,"keep":%.0f}'
print(FORMAT:format(bytes_of(small), bytes_of(large), bytes_of(keep)))
for _ = 3, TURNS do
    small()
    large()
    keep()
end
