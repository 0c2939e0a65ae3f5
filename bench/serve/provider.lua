-- For each line of its input, calls `step` as often as its argument says.
local calls = tonumber((...))

local function step(number)
    return number % 3 == 0 and number or -number
end

for _ in io.lines() do
    for number = 1, calls do
        step(number)
    end
end
