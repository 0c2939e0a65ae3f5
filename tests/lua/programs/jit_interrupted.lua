-- luacheck: std luajit
-- Frames that end in code without a call. The lines that add to `ran` print as lcov's records.
local native = require("jit_native")
local ran = {}
for line = 1, 200 do
    ran[line] = 0
end

local function overflows(n)
    ran[10] = ran[10] + 1
    if n < 0 then
        return 0
    end
    return 1 + overflows(n + 1)
end

local function allocates(limited)
    ran[18] = ran[18] + 1
    local made = { limited.now }
    ran[20] = ran[20] + 1
    made = { made }
    ran[22] = ran[22] + 1
    if made[1] then
        ran[24] = ran[24] + 1
    end
end

local function indexes(trap)
    ran[29] = ran[29] + 1
    local found = trap.field
    ran[31] = ran[31] + 1
    if found then
        ran[33] = ran[33] + 1
    end
end

local function finalized()
    ran[38] = ran[38] + 1
    local made = {}
    ran[40] = ran[40] + 1
    if made then
        ran[42] = ran[42] + 1
    end
end

local function with_index(method)
    return setmetatable({}, { __index = method })
end

jit.off(overflows)
for _ = 1, 3 do
    pcall(overflows, 1)
    xpcall(overflows, tostring, 1)
end

jit.off(allocates)
for n = 1, 20 do
    pcall(allocates, with_index(function() native.fail_allocation(n % 3) end))
    native.fail_allocation(0)
end

-- After these, LuaJIT names the wrong thread as running, or none.
for _ = 1, 20 do
    pcall(indexes, with_index(native.fail_after_coroutine))
    coroutine.resume(coroutine.create(indexes), with_index(native.fail_after_main))
end

local is_armed = false
local function finalize()
    if is_armed then
        is_armed = false
        error("finalizer")
    end
end
jit.off(finalized)
for _ = 1, 5 do
    getmetatable(newproxy(true)).__gc = finalize
    pcall(function()
        is_armed = true
        while is_armed do
            finalized()
        end
    end)
end

for _, line in ipairs({ 10, 18, 20, 22, 24, 29, 31, 33, 38, 40, 42 }) do
    print(("DA:%d,%d"):format(line, ran[line]))
end
