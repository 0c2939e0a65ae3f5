-- Methods, metamethods and closures, with the garbage that they make.
local Vector = {}
Vector.__index = Vector

function Vector.new(x, y)
    return setmetatable({ x = x, y = y }, Vector)
end

function Vector:__add(other)
    return Vector.new(self.x + other.x, self.y + other.y)
end

function Vector:length()
    return math.abs(self.x) + math.abs(self.y)
end

local function mover(step)
    return function(position)
        return position + step
    end
end

return function(rounds)
    local total = 0
    for round = 1, rounds do
        local position = Vector.new(0, 0)
        for index = 1, 600 do
            position = mover(Vector.new(index % 3 - 1, round % 5 - 2))(position)
            total = total + position:length()
        end
    end
    return total
end
