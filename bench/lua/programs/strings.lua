-- Text work, which is mostly short calls of C functions.
local function sentence(seed)
    local words = {}
    for index = 1, 300 do
        words[index] = string.format("%s%d", string.rep("ab", (seed + index) % 4 + 1), index % 17)
    end
    return table.concat(words, " ")
end

local function checksum(text)
    local sum = 0
    for index = 1, #text do
        sum = (sum * 31 + text:byte(index)) % 65521
    end
    return sum
end

return function(rounds)
    local total = 0
    for round = 1, rounds do
        local text = sentence(round):gsub("%d+", function(digits)
            return digits:reverse()
        end)
        for word in text:gmatch("%S+") do
            total = total + #word:upper() + (word:find("b1", 1, true) or 0)
        end
        total = total + checksum(text)
    end
    return total
end
