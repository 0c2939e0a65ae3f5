-- Keeps LuaJIT in each of its states for a while.
local function compiles(rounds)
    local sum = 0
    for round = 1, rounds do
        sum = (sum * 31 + round) % 1009
    end
    return sum
end

-- LuaJIT does not compile the making of a closure.
local function makes_closures(rounds)
    local last
    for round = 1, rounds do
        last = function()
            return round
        end
    end
    return last
end

local function substitutes(text)
    local _, count = text:gsub("x", "yy")
    return count
end

while os.clock() < 0.6 do
    compiles(100000)
    makes_closures(20000)
    substitutes(string.rep("x", 20000))
    for _ = 1, 10 do
        load("local sum = 0 for round = 1, 200 do sum = sum + round % 7 end", "=fresh")()
    end
end
