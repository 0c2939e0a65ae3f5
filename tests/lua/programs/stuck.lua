-- Usage: stuck.lua pattern|deep|loop|lock|finalizer
-- Gets stuck in a coroutine, without a system call and where no hook fires.
local way, ways = ..., {}

function ways.pattern()
    return (string.find(("a"):rep(300), ("a-"):rep(12) .. "b"))
end

function ways.loop()
    local sum = 0
    while sum >= 0 do sum = (sum + 1) % 1000 end
end

function ways.lock()
    local ffi = require("ffi")
    ffi.cdef("int pthread_mutex_lock(void *)")
    local mutex = ffi.new("int64_t[8]")
    for _ = 1, 2 do ffi.C.pthread_mutex_lock(mutex) end
end

function ways.deep(depth)
    if depth == 1500 then
        return (ways.pattern())
    end
    return (ways.deep((depth or 0) + 1))
end

local function serve(...)
    local request = setmetatable({}, { __index = function()
        return (ways[way]())
    end })
    print("ready") io.flush()
    return request.answer, ...
end

function ways.finalizer()
    local object = newproxy and newproxy(true) or setmetatable({}, { __gc = true }) -- luacheck: ignore
    getmetatable(object).__gc, object = ways.loop, nil -- luacheck: ignore
    collectgarbage()
end

coroutine.wrap(function() pcall(serve) end)()
