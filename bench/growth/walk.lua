-- Calls down a random path for ever. The arguments are how many functions it chooses from, and how
-- deep it goes: together they say how many different stacks there are.
local width, depth = tonumber(arg[1]), tonumber(arg[2])
local steps = {}
for index = 1, width do
  steps[index] = load([[
    local steps = ...
    return function(left)
      if left > 0 then
        return 1 + steps[math.random(#steps)](left - 1)
      end
      local sum = 0
      for number = 1, 200 do sum = sum + number end
      return sum
    end]], "=step" .. index)(steps)
end
while true do
  steps[1](depth)
end
