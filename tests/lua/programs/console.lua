-- Runs each line of its input, in an environment that holds these functions.
local console = setmetatable({}, { __index = _G })

function console.step(n)
    if n % 4 == 0 then
        return 1
    end
    return 0
end

function console.work(count)
    local total = 0
    for n = 1, count do
        total = total + console.step(n)
    end
    return total
end

function console.exists(path)
    local file = io.open(path)
    return file and file:close()
end

function console.work_for(seconds)
    local deadline = os.clock() + seconds
    repeat
        console.work(1000)
    until os.clock() >= deadline
end

io.stdout:setvbuf("no")
print("ready")
for line in io.lines() do
    assert(load(line, "=line", "t", console))()
end
