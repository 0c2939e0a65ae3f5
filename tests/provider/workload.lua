-- Works for as many rounds as its argument says, or for ever. With the
-- argument "idle" it waits for a line of input instead.
local function fib(n)
  if n < 2 then
    return n
  end
  return fib(n - 1) + fib(n - 2)
end

local function crunch()
  return fib(22) + 1
end

print("ready")
io.stdout:flush()
if arg[1] == "idle" then
  return io.read()
end
for _ = 1, tonumber(arg[1]) or math.maxinteger do
  crunch()
end
print("done")
