-- It runs until there is a file named stop.
-- Long calls of C functions that allocate, collect and fail, between stacks that grow and shrink.
local text = ("word "):rep(2e5) .. ("a"):rep(60)

local function descend(depth, work)
    if depth == 0 then
        return (work())
    end
    return (descend(depth - 1, work))
end

local works = {
    function() return (text:gsub("%a+", "<%0>"):gsub("a-a-a-a-a-b", "")) end,
    function() return (text:gsub("a-a-a-a-a-b", ""):rep(0) .. nil) end,
    function() return (text:gsub(".", "%0%0%0"):len()) end,
}

print("ready") io.flush()
local round = 0
repeat
    round = round + 1
    local work = works[round % #works + 1]
    local finished = coroutine.wrap(function() return pcall(descend, round * 37 % 150, work) end)()
    assert(finished == (work ~= works[2]))
    collectgarbage()
until io.open("stop")
print("survived")
