-- A program to attach to. A line of input that is a number makes it call `work` that often and
-- then say so; "spin" makes it work for ever. Its argument, if any, is done first, in the same way.
local function work(number)
  return number % 4 == 0
end

local function obey(order)
  local count = order == "spin" and math.huge or tonumber(order) or 0
  for number = 1, count do
    work(number)
  end
  print("did " .. order)
end

io.stdout:setvbuf("line")
print("ready")
obey(arg[1] or "nothing")
for line in io.lines() do
  obey(line)
end
