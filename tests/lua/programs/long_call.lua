-- Spends a stretch inside one C call, then as long again in Lua, and prints both in nanoseconds.
local now = require("native").clock_ns

local function builds()
    return #string.rep("x", 1 << 25)
end

local function reads()
    return #io.popen("sleep 0.2; echo"):read("a")
end

local function afterwards(deadline)
    repeat
        for _ = 1, 2000 do
            deadline = deadline + 0
        end
    until now() >= deadline
end

local start = now()
local _ = (... == "busy" and builds or reads)()
local middle = now()
afterwards(middle + (middle - start))
print(middle - start, now() - middle)
