-- Two functions do the same work, one three times as much. Prints the time spent in each, so that
-- whatever a busy machine adds to either is known.
local now = require("native").clock_ns

local function heavy(n)
    for _ = 1, 450000 do
        n = (n * 31 + 7) % 1009
    end
    return n
end

local function light(n)
    for _ = 1, 150000 do
        n = (n * 31 + 7) % 1009
    end
    return n
end

local in_heavy, in_light = 0, 0
while os.clock() < 2 do
    local start = now()
    heavy(1)
    local middle = now()
    light(1)
    in_heavy, in_light = in_heavy + middle - start, in_light + now() - middle
end
print(in_heavy, in_light)
