-- Every kind of branch that the compiler makes, with no errors.
local function starts_with_loop(n)
    while n > 0 do
        n = n - 1
    end
    return n
end

local function starts_with_repeat(n)
    repeat
        n = n // 2
    until n < 2
    return n
end

local function classify(a, b)
    local less, same = a < b, a == b
    local pick = less and a or b
    if not (less or same) and a % 3 == 0 then
        return pick, "big"
    elseif same then
        return nil
    end
    return pick
end

local function skips(last)
    local sum = 0
    for index = last, 1, -1 do
        if index % 2 == 0 then
            goto continue
        end
        if index == 3 then
            break
        end
        sum = sum + index
        ::continue::
    end
    for _ = 1, 0 do
        sum = -1
    end
    for value = 0.5, 2, 0.25 do
        sum = sum + value
    end
    return sum
end

local function count_down(n, ...)
    if n == 0 then
        return select("#", ...)
    end
    return count_down(n - 1, n, ...)
end

local function range(last)
    return function(_, index)
        if index < last then
            return index + 1
        end
    end, nil, 0
end

local function closes(log)
    local captured = {}
    for index in range(3) do
        local _ <close> = setmetatable({}, { __close = function() log[#log + 1] = index end })
        captured[index] = function() return index end
    end
    for _ in pairs({}) do
        log[#log + 1] = "never"
    end
    return captured[2]()
end

local Money = {}
Money.__add = function(a, b) return setmetatable({ cents = a.cents + b.cents }, Money) end
Money.__lt = function(a, b) return a.cents < b.cents end
Money.__call = function(self) return self.cents end
Money.__index = function(_, key) return key end

local function never_called()
    return 0
end

local SOURCE = "local n, s = ..., 0 for i = 1, n do if i > 9 then s = s + i end end return s"
local loaded = assert(load(SOURCE, "=loaded"))
local stripped = assert(load(string.dump(assert(load(SOURCE .. " + 1", "=dumped")), true)))

local total, purse = 0, setmetatable({ cents = 1 }, Money)
for round = 1, 50 do
    total = total + starts_with_loop(round) + starts_with_repeat(round) + skips(round)
    total = total + (classify(round, 25) or 0) + count_down(round % 7) + closes({})
    total = total + loaded(round) + stripped(round) + #purse.missing
    if purse < purse + purse then
        total = total + purse()
    end
end
print(total, type(never_called), #string.dump(classify))
