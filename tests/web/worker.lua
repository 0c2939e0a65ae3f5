-- Obeys its input: "work N" calls `step` N times, "spin S" computes for S seconds.
local function step(number)
  if number % 4 == 0 then
    return "fourth"
  end
  return "<b>other</b>"
end

local function spin(seconds)
  local deadline = os.clock() + seconds
  while os.clock() < deadline do
    for _ = 1, 100000 do end
  end
end

local hostile = load("return function() end", "=<img src=x onerror=alert(1)>")()

print("ready")
io.flush()
for line in io.lines() do
  local command, amount = line:match("(%a+) (%S+)")
  if command == "work" then
    for number = 1, tonumber(amount) do
      step(number)
    end
  else
    spin(tonumber(amount))
  end
  hostile()
  print("did " .. line)
  io.flush()
end
