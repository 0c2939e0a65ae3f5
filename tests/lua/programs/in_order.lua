-- Usage: in_order.lua SCRIPT [ARGUMENT]...
-- LuaJIT seeds its tables at random. This runs a script with a `pairs` whose order is the same in
-- every run, wherever the keys can be told apart by what they hold.
local function rank(key)
    if type(key) ~= "table" then
        return type(key) .. tostring(key)
    end
    local node = rawget(key, "node") or rawget(key, "var_node") or key
    return string.format("table %8d %s", rawget(node, "offset") or 0, rawget(key, "name"))
end

function _G.pairs(subject)
    local keys, ranks, index = {}, {}, 0
    for key in next, subject do
        keys[#keys + 1], ranks[key] = key, rank(key)
    end
    table.sort(keys, function(left, right) return ranks[left] < ranks[right] end)
    return function()
        repeat
            index = index + 1
        until keys[index] == nil or subject[keys[index]] ~= nil
        return keys[index], subject[keys[index]]
    end
end

assert(loadfile((...)))(select(2, ...))
