-- Errors that are raised on the main thread from inside coroutines, and so jump over their resumes.
local native = require("native")
local abandoned = setmetatable({}, { __mode = "k" })

local function spin()
    local deadline = os.clock() + 0.03
    repeat until os.clock() > deadline
end

local function jumps(depth)
    abandoned[coroutine.running()] = true
    if depth == 0 then
        native.call_on_main(error)
    end
    coroutine.wrap(jumps)(depth - 1)
end

local function afterwards()
    spin()
end

local function calls_back()
    native.call_on_main(spin)
    afterwards()
end

for _ = 1, 300 do
    assert(not pcall(coroutine.wrap(jumps), 2))
    collectgarbage()
end
afterwards()
coroutine.wrap(calls_back)()
collectgarbage()
print(next(abandoned))
