-- Holds every kind of object, stops the collector after as many steps as the argument says, writes
-- Lua's own count to the file "count", and spins.
-- luacheck: globals bank
local Account = {}
Account.__index = Account
local sessions = {}
local weak_values = setmetatable({}, { __mode = "v" })
local weak_keys = setmetatable({}, { __mode = "k" })
bank = { accounts = {}, files = { io.tmpfile() }, threads = {} }
local Point = { __name = "Point" }

for i = 1, 3000 do
    bank.accounts[i] = setmetatable({ history = { i, ("h"):rep(i % 100) } }, Account)
    sessions["user" .. i] = { setmetatable({}, Point), ("a"):gmatch("a"), load("return " .. i) }
    weak_values[i] = bank.accounts[i]
    local Note = { __name = "Note", __gc = i % 2 == 0 and type or nil }
    weak_keys[bank.accounts[i]] = setmetatable({}, Note)
    local _ = setmetatable({ {} }, { __name = "Dropped" })
end
local function nest(depth)
    local secret = setmetatable({}, { __name = "Secret" })
    return depth > 0 and nest(depth - 1) + 1 or coroutine.yield(function() return secret end)
end
for i = 1, 20 do
    bank.threads[i] = coroutine.wrap(nest)
    bank.threads[i](i * 10)
end

local file = assert(io.open("count", "w"))
collectgarbage("incremental", 200, 100, 6)
for _ = 1, tonumber(arg[1]) do
    collectgarbage("step")
end
collectgarbage("stop")
io.stdout:setvbuf("line")
print("ready")
file:write(collectgarbage("count") * 1024, "\n")
file:flush()
while weak_values and weak_keys and sessions do
    os.clock()
end
