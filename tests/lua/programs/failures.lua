-- Errors that no call raises, caught in every way. Each line that adds to `ran` counts its runs,
-- with nothing that would end a block. They are printed as lcov's records.
local ran = setmetatable({}, { __index = function() return 0 end })

local function operators(n, ...)
    local operands = { 1, 2, {}, "text", 5, 6 }
    operands[n % 7] = nil
    ran[8] = ran[8] + 1
    local sum = operands[1] + operands[2]
    ran[10] = ran[10] + 1
    sum = operands[3].field or sum
    ran[12] = ran[12] + 1
    sum = #(operands[4] .. sum)
    ran[14] = ran[14] + 1
    if operands[5] < sum then
        ran[16] = ran[16] + 1
    end
    for _ = 1, operands[6] do
        ran[19] = ran[19] + 1
    end
    return ...
end

local through = setmetatable({}, {
    __index = function(_, n)
        operators(n)
        ran[27] = ran[27] + 1
    end,
    __add = function(_, n)
        table.sort({ 1, 2 }, function() operators(n) end)
    end,
    __sub = function(_, n)
        load(function() operators(n) end)
        pcall(operators, n)
    end,
    __mul = rawget,
    __div = math.floor,
})

local function metamethods(n)
    local _ = through - n
    ran[42] = ran[42] + 1
    _ = through[n]
    ran[44] = ran[44] + 1
    _ = through + (n + 1)
    ran[46] = ran[46] + 1
    _ = n % 2 == 0 and through / n or through * n
    ran[48] = ran[48] + 1
end

local function recurses()
    local endless = setmetatable({}, { __index = function(self, n) return self[n + 1] + 1 end })
    local _ = endless[1]
    ran[54] = ran[54] + 1
end

local catcher = setmetatable({}, {
    __index = function(_, n)
        xpcall(metamethods, function() return n end, n)
        coroutine.resume(coroutine.create(metamethods), n + 2)
        pcall(coroutine.wrap(operators), n) xpcall(operators, error, n)
    end,
})

for n = 1, 300 do
    local _ = catcher[n]
    ran[67] = ran[67] + 1
    pcall(metamethods, n % 3 == 0 and 0 or n - n % 7 + 6)
    ran[69] = ran[69] + 1
end
for event in pairs({ __sub = true, __index = true, __add = true, __mul = true }) do
    getmetatable(through)[event] = type
end
for n = 1, 100 do
    pcall(metamethods, n)
end
pcall(recurses)

for _, line in ipairs({ 8, 10, 12, 14, 16, 19, 27, 42, 44, 46, 48, 54, 67, 69 }) do
    print(("DA:%d,%d"):format(line, ran[line]))
end
