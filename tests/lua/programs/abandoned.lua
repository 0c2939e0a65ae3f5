-- Frames that never come back from a metamethod, in code that makes no call. Each line that adds to
-- `ran` counts its runs, and they are printed as lcov's records. The argument says how it ends.
local ending = ...
local ran = setmetatable({}, { __index = function() return 0 end })
local has_ffi, ffi = pcall(require, "ffi")
local turns_left, interrupt = -1, nil

local function turn()
    turns_left = turns_left - 1
    if turns_left == 0 then
        interrupt()
    end
    return 1
end

local events = { __index = turn, __newindex = turn, __add = turn, __lt = turn, __unm = turn }
local traps = { setmetatable({}, events), setmetatable({}, events) }
if has_ffi then
    traps[2] = ffi.metatype("struct { int unused; }", events)()
end

local function victim(trap, n, ...)
    ran[23] = ran[23] + 1
    local sum = trap.field
    ran[25] = ran[25] + 1
    if n % 2 == 0 then
        ran[27] = ran[27] + 1
        trap.field = sum
        ran[29] = ran[29] + 1
        if trap < trap then
            sum = -trap
            ran[32] = ran[32] + 1
        end
    end
    while sum < 3 do
        ran[36] = ran[36] + 1
        sum = sum + (trap + 1)
        ran[38] = ran[38] + 1
        if sum > n then break end
    end
    return ...
end

local nested = setmetatable({}, {
    __index = function(_, n)
        return select(2, pcall(victim, traps[n % 3 % 2 + 1], n, true))
    end,
})

local function outer(n)
    ran[51] = ran[51] + 1
    local found = nested[n]
    ran[53] = ran[53] + 1
    if found then
        ran[55] = ran[55] + 1
    end
end

local function report()
    for _, line in ipairs({ 23, 25, 27, 29, 32, 36, 38, 51, 53, 55 }) do
        print(("DA:%d,%d"):format(line, ran[line]))
    end
    io.stdout:flush()
end

-- The first two are never resumed, so that no pass is whole yet when the second begins.
local kept = {}
for n = 1, 600 do
    local task = coroutine.create(outer)
    turns_left, interrupt = n <= 2 and 1 or n % 9, n % 11 == 0 and error or coroutine.yield
    coroutine.resume(task, n)
    if n % 5 == 0 then
        coroutine.resume(task)
    elseif n % 7 == 0 then
        kept[n] = task
    end
    if n % 250 == 0 then
        collectgarbage()
    end
end

local endings = {
    exit = function() os.exit(0) end,
    close = function() os.exit(0, true) end,
    exit_in_c = function() ffi.C.exit(0) end,
    wait = function() io.read() os.exit(0) end,
}
if has_ffi then
    ffi.cdef("void exit(int status);")
end
if not endings[ending] then
    return report()
end
turns_left, interrupt = 2, function() report() endings[ending]() end
local last = setmetatable({}, { __index = function(_, n) return coroutine.wrap(outer)(n) end })
if last[next(kept) and 6] then
    print("unreached")
end
