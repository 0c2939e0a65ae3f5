-- A game whose 21st frame is slow, and which leaks into `cache`. With "wait", it then idles.
local blockpipe = require("blockpipe")

local function burn(rounds)
  local sum = 0
  for round = 1, rounds do sum = sum + round % 7 end
  return sum
end

local function physics(frame)
  if frame < 0 then
    return 0
  end
  return burn(60000) + 1
end

local function load_level()
  return burn(12000000) + 1
end

local Enemy = { __name = "Enemy" }
local world = { cache = {} }

local function spawn()
  for _ = 1, 500 do
    world.cache[#world.cache + 1] = setmetatable({ 1, 2, 3, 4 }, Enemy)
  end
end

for frame = 1, 40 do
  blockpipe.frame_begin(frame == 21 and "loading" or "playing")
  physics(frame)
  spawn()
  if frame == 21 then load_level() end
end
blockpipe.frame_end()
if arg[1] == "wait" then
  print("ready")
  io.flush()
  while true do os.execute("sleep 0.05") end
end
