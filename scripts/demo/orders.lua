-- What `./dev demo` attaches to: a shop that prices and books orders until it is stopped.
local Account = {}
Account.__index = Account

function Account.open()
    return setmetatable({ balance = 0 }, Account)
end

function Account:deposit(cents)
    if cents <= 0 then
        error("nothing to deposit")
    end
    self.balance = self.balance + cents
end

function Account:close()
    self.balance = nil
end

local Order = {}

function Order.parse(line)
    local items = {}
    for name, quantity in line:gmatch("(%a+)=(%d+)") do
        items[#items + 1] = { name = name, quantity = tonumber(quantity) }
    end
    return items
end

local function fib(n)
    if n < 2 then
        return n
    end
    return fib(n - 1) + fib(n - 2)
end

function Order.price(items)
    local cents = 0
    for _, item in ipairs(items) do
        local discount = item.quantity > 8 and fib(item.quantity) or 0
        cents = cents + item.quantity * 100 - discount
    end
    return cents
end

local function customers()
    while true do
        coroutine.yield(("tea=%d jam=%d"):format(math.random(0, 14), math.random(0, 3)))
    end
end

local till = Account.open()
print("open")
io.flush()
for line in coroutine.wrap(customers) do
    pcall(till.deposit, till, Order.price(Order.parse(line)))
end
