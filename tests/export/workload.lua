-- Runs until it has used some CPU time, in a coroutine too, and raises an error on the way.
local function spin(rounds)
  local sum = 0
  for round = 1, rounds do sum = sum + round % 7 end
  return sum
end

local function raise()
  error("expected")
end

local function never_called()
  return "never"
end

local function stops_midway()
  raise()
  never_called()
end

local worker = coroutine.wrap(function()
  while true do coroutine.yield(spin(20000)) end
end)

for _ = 1, 3 do pcall(stops_midway) end
repeat
  spin(50000)
  worker()
until os.clock() > 0.1
