-- A server on LuaSocket that remembers every visit. Each line of input makes it serve a thousand.
local socket = require "socket"

local Visit = {}
Visit.__index = Visit
local shop = { visits = {} }
local filler = ("x"):rep(20000)

local function remember(line)
    shop.visits[#shop.visits + 1] = setmetatable({ body = line .. filler }, Visit)
end

local function render()
    return filler .. filler .. "\n"
end

local listener = assert(socket.bind("127.0.0.1", 0))
local address, port = listener:getsockname()
local client = assert(socket.connect(address, port))
local served = assert(listener:accept())
client:setoption("tcp-nodelay", true)
served:setoption("tcp-nodelay", true)
local input = { getfd = function() return 0 end }
io.stdout:setvbuf("line")
print("ready")
while true do
    if #socket.select({ input }, nil, 0.02) > 0 then
        if not io.read() then
            break
        end
        for _ = 1, 1000 do
            client:send("GET /\n")
            remember(served:receive())
            served:send(render())
            client:receive()
        end
        print("served")
    end
end
