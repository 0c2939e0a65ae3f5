-- Keeps LuaJIT recording traces, stitched ones too, while a state on another thread starts and
-- stops sessions. Every round must give what the first gave.
local ffi = require("ffi")

ffi.cdef([[
    void *luaL_newstate(void);
    void luaL_openlibs(void *L);
    int luaL_loadstring(void *L, const char *text);
    void lua_call(void *L, int argument_count, int result_count);
    double lua_tonumber(void *L, int index);
    int pthread_create(uintptr_t *thread, void *attributes, uintptr_t start, void *argument);
    int pthread_tryjoin_np(uintptr_t thread, void **result);
]])

local SWITCHER = [[
local ffi = require("ffi")
return tonumber(ffi.cast("uintptr_t", ffi.cast("void *(*)(void *)", function()
    for round = 1, 200 do
        local options = { interval = 20e-6, counts = round % 7 == 0 and "calls" or nil }
        assert(assert(require("blockpipe").record("churn.nettrace", options)):stop())
    end
end)))]]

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

local function start_switcher()
    local L, thread = ffi.C.luaL_newstate(), ffi.new("uintptr_t[1]")
    ffi.C.luaL_openlibs(L)
    assert(ffi.C.luaL_loadstring(L, SWITCHER) == 0)
    ffi.C.lua_call(L, 0, 1)
    assert(ffi.C.pthread_create(thread, nil, ffi.C.lua_tonumber(L, -1), nil) == 0)
    return thread[0]
end

local expected = load(SOURCE)()
local switcher = start_switcher()
repeat
    assert(load(SOURCE)() == expected)
until ffi.C.pthread_tryjoin_np(switcher, nil) == 0
print("survived")
