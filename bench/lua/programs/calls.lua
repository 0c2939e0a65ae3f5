-- Recursion: tiny functions, so calls and returns are nearly all of the work.
local function fib(n)
    if n < 2 then
        return n
    end
    return fib(n - 1) + fib(n - 2)
end

local function tak(x, y, z)
    if y >= x then
        return z
    end
    return tak(tak(x - 1, y, z), tak(y - 1, z, x), tak(z - 1, x, y))
end

return function(rounds)
    local total = 0
    for _ = 1, rounds do
        total = total + fib(18) + tak(12, 8, 4)
    end
    return total
end
