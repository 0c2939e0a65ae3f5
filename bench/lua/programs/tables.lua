-- Building, sorting and walking tables.
local function shuffled(size, state)
    local items = {}
    for index = 1, size do
        state = (state * 1103515245 + 12345) % 2147483648
        table.insert(items, { key = state % 1000, index = index })
    end
    return items
end

local function by_key(left, right)
    if left.key ~= right.key then
        return left.key < right.key
    end
    return left.index < right.index
end

return function(rounds)
    local total = 0
    for round = 1, rounds do
        local items, sums = shuffled(400, round), {}
        table.sort(items, by_key)
        for position, item in ipairs(items) do
            sums[item.key] = (sums[item.key] or 0) + position
        end
        for key, sum in pairs(sums) do
            total = total + key * sum
        end
    end
    return total
end
