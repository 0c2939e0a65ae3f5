-- A hook ends `victim` before each of its instructions in turn, those of the probes too, by an
-- error or by a yield for good. It prints how often each of the three sums was stored.
local native = require("jit_native")
local first, second, third = 0, 0, 0

local function victim(n)
    first = first + 1
    if n > 0 then
        second = second + 1
        if n > 1 or n < 0 then
            third = third + 1
        end
    end
end

local how, steps = ...
for _ = 1, 3 do
    native.hook_after(tonumber(steps), how == "yield", victim)
    coroutine.resume(coroutine.create(victim), 2)
    native.hook_after(0)
end
print(first, second, third)
