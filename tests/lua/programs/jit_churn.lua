-- Keeps LuaJIT recording traces, stitched ones too, until the file "stop" is there. Every round must
-- give what the first gave.
local SOURCE = [[
local function step(n, words)
    words[n % 8] = ("ab"):rep(n % 3 + 1):gsub("a", string.upper)
    if n % 5 == 0 then
        return pcall(function() return n + words end) and 0 or 1
    end
    return n < 2 and n or #words[n % 8] + step(n - 7, words)
end
local numbers = coroutine.wrap(function() for n = 1, 60 do coroutine.yield(n) end end)
local total, words = 0, {}
for n in numbers do
    local left = n
    while left > 0 do left = left - 3 end
    total = total + step(n, words) + left
end
return total]]

local expected = load(SOURCE)()
print("ready")
io.flush()
repeat
    assert(load(SOURCE)() == expected)
until io.open("stop")
print("survived")
