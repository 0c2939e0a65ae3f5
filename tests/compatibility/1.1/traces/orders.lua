-- What the Lua traces beside this file recorded.
local blockpipe = require "blockpipe"
local Order = { __name = "Order" }
local orders = {}

local function price(count)
    local total = 0
    for item = 1, count do
        total = total + (item % 3 == 0 and 2 or 1)
    end
    if total < 0 then
        error("a negative price")
    end
    return total
end

for round = 1, 3 do
    blockpipe.label("round " .. round)
    orders[round] = setmetatable({ note = ("x"):rep(300000), total = price(400000) }, Order)
end
_G.orders = orders
