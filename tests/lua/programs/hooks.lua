-- Prints a digest of all that the program's own hooks see, which must not depend on the profiler.
local function spin(n)
    while n > 0 do
        n = n - 1
    end
end

local function varargs(...)
    for _, n in ipairs({ ... }) do
        spin(n)
    end
    return spin(select("#", ...))
end

local function body()
    varargs(1, 2, 300)
    pcall(error, "caught")
    coroutine.wrap(varargs)(5, 6)
end

local settings = { { "c" }, { "r" }, { "l" }, { "crl" }, { "", 1 }, { "", 7 }, { "lc", 3 } }
for _, setting in ipairs(settings) do
    local events, digest = 0, 0
    local function hook(event, line)
        local current = debug.getinfo(2, "l").currentline
        events = events + 1
        digest = (digest * 31 + #event * 1000 + (line or 0) + current) % 1000000007
    end
    debug.sethook(hook, table.unpack(setting))
    for _ = 1, 20 do
        body()
    end
    local _, mask, count = debug.gethook()
    debug.sethook()
    print(mask, count, events, digest)
end
