-- The demo's workload: mirrored spheres bouncing over a chequered floor.
-- It uses only arithmetic and square roots, so every machine takes the same branches.

local WIDTH, HEIGHT = 256, 144
local MAX_BOUNCES = 3
local EPSILON = 1e-4
local LIGHT_X, LIGHT_Y, LIGHT_Z = -0.48, 0.8, -0.36

local function dot(ax, ay, az, bx, by, bz)
  return ax * bx + ay * by + az * bz
end

local function normalize(x, y, z)
  local length = math.sqrt(dot(x, y, z, x, y, z))
  return x / length, y / length, z / length
end

local function mix(share, r1, g1, b1, r2, g2, b2)
  return r1 + (r2 - r1) * share, g1 + (g2 - g1) * share, b1 + (b2 - b1) * share
end

local Sphere = {}
Sphere.__index = Sphere

function Sphere.new(x, z, radius, phase, colour)
  local sphere = { x = x, y = radius, z = z, radius = radius, phase = phase, colour = colour }
  return setmetatable(sphere, Sphere)
end

function Sphere:move(time)
  local progress = (time + self.phase) % 1
  self.y = self.radius + 4 * progress * (1 - progress)
end

function Sphere:distance(x, y, z, dx, dy, dz)
  local cx, cy, cz = self.x - x, self.y - y, self.z - z
  local along = dot(cx, cy, cz, dx, dy, dz)
  if along < 0 then
    return nil
  end
  local inside = self.radius * self.radius - dot(cx, cy, cz, cx, cy, cz) + along * along
  return inside > 0 and along - math.sqrt(inside) or nil
end

function Sphere:surface(x, y, z)
  local nx, ny, nz = normalize(x - self.x, y - self.y, z - self.z)
  return self.colour, 0.35, nx, ny, nz
end

local Floor = { light = { 0.92, 0.9, 0.86 }, dark = { 0.22, 0.25, 0.32 } }

function Floor.distance(_, _, y, _, _, dy)
  return dy < -EPSILON and -y / dy or nil
end

function Floor:surface(x, _, z)
  return (x // 1 + z // 1) % 2 == 0 and self.light or self.dark, 0.15, 0, 1, 0
end

local spheres = {
  Sphere.new(-2.1, 5.6, 0.8, 0.0, { 0.95, 0.35, 0.25 }),
  Sphere.new(0.0, 6.6, 1.1, 0.35, { 0.25, 0.55, 0.95 }),
  Sphere.new(1.9, 5.0, 0.65, 0.7, { 0.98, 0.78, 0.2 }),
}
local objects = { Floor, table.unpack(spheres) }

local function nearest(x, y, z, dx, dy, dz)
  local found, least = nil, math.huge
  for index = 1, #objects do
    local distance = objects[index]:distance(x, y, z, dx, dy, dz)
    if distance and distance > EPSILON and distance < least then
      found, least = objects[index], distance
    end
  end
  return found, least
end

local function sky(dy)
  return mix(math.max(dy, 0), 0.86, 0.9, 0.98, 0.15, 0.4, 0.9)
end

local function brightness(x, y, z, nx, ny, nz)
  local facing = dot(nx, ny, nz, LIGHT_X, LIGHT_Y, LIGHT_Z)
  if facing <= 0 or nearest(x, y, z, LIGHT_X, LIGHT_Y, LIGHT_Z) then
    return 0.35
  end
  return 0.35 + 0.75 * facing
end

local function trace(bounces, x, y, z, dx, dy, dz)
  local object, distance = nearest(x, y, z, dx, dy, dz)
  if not object then
    return sky(dy)
  end
  x, y, z = x + dx * distance, y + dy * distance, z + dz * distance
  local colour, gloss, nx, ny, nz = object:surface(x, y, z)
  local lit = brightness(x, y, z, nx, ny, nz)
  local r, g, b = colour[1] * lit, colour[2] * lit, colour[3] * lit
  if bounces < MAX_BOUNCES then
    local turn = 2 * dot(dx, dy, dz, nx, ny, nz)
    local rx, ry, rz = dx - turn * nx, dy - turn * ny, dz - turn * nz
    r, g, b = mix(gloss, r, g, b, trace(bounces + 1, x, y, z, rx, ry, rz))
  end
  return mix(math.min(distance * distance / 2500, 1), r, g, b, sky(0))
end

local function pack(r, g, b)
  local function channel(value)
    return math.floor(math.min(value, 1) * 255)
  end
  return channel(r) << 16 | channel(g) << 8 | channel(b)
end

local raytracer = { width = WIDTH, height = HEIGHT }

-- Gives the pixels of one row, counted from 0, as 0xRRGGBB.
function raytracer.render_row(frame, row)
  for _, sphere in ipairs(spheres) do
    sphere:move(frame / 24)
  end
  local pixels = {}
  for column = 1, WIDTH do
    local dx, dy, dz = normalize(column - WIDTH / 2, HEIGHT * 0.42 - row, WIDTH * 0.8)
    pixels[column] = pack(trace(1, 0, 1.7, 0, dx, dy, dz))
  end
  return pixels
end

return raytracer
