-- Calls, errors and coroutines in known numbers. With an argument, it goes on until it is ended.
local function fib(n)
    if n < 2 then
        return n
    end
    return fib(n - 1) + fib(n - 2)
end

local function fail(n)
    error({ code = n })
end

local function count_up()
    for n = 1, 3 do
        local _, problem = pcall(function()
            fail(coroutine.yield(n) or n)
        end)
        assert(problem.code == n)
    end
end

local sum = 0
for n in coroutine.wrap(count_up) do
    sum = sum + n
end
print(fib(22), sum)
io.stdout:flush()
while arg[1] do
    fib(15)
end
