-- Arithmetic in short blocks with many branches.
local function escape_time(real, imaginary)
    local x, y = 0.0, 0.0
    for step = 1, 40 do
        x, y = x * x - y * y + real, 2 * x * y + imaginary
        if x * x + y * y > 4 then
            return step
        end
    end
    return 0
end

local function collatz_length(n)
    local length = 0
    while n ~= 1 do
        if n % 2 == 0 then
            n = n // 2
        else
            n = 3 * n + 1
        end
        length = length + 1
    end
    return length
end

return function(rounds)
    local total = 0
    for round = 1, rounds do
        for column = 1, 200 do
            total = total + escape_time(column / 80 - 2, round % 20 / 20) + collatz_length(column)
        end
    end
    return total
end
