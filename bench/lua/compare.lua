-- Usage: compare.lua FOLDER [PATTERN]
-- Prints each mode's cost as a ratio to plain Lua, and fails if one is over its ceiling.
local measure = require("measure")

local folder, pattern = ...
local CPU_RUNS = 5
local CPU_SCALE = 3 -- timed runs are this much longer than those under valgrind
local PLAIN = { interpreter = "plain-lua" }

-- About 250 million instructions each.
local programs = {
    { "calls", 100 }, { "loops", 60 }, { "tables", 55 }, { "strings", 55 },
    { "coroutines", 80 }, { "objects", 60 }, { "luacheck", 40 },
}

local DETACHED, SAMPLES, BLOCKS = { 1.01, 1.02 }, { 1.03, 1.07 }, { 1.15, 1.25 }
local groups = {
    {
        title = "blockpipe-lua", interpreter = "blockpipe-lua",
        { "nobody attached", ceiling = DETACHED },
        { "after detaching", ceiling = DETACHED, variant = "detached" },
        { "samples at 1 kHz", ceiling = SAMPLES, counts = "none" },
        { "blocks and samples", ceiling = BLOCKS, counts = "blocks" },
    },
    {
        title = "blockpipe-lua without a thread", interpreter = "blockpipe-lua", driver = "host",
        { "nobody attached" },
        { "samples at 1 kHz", counts = "none" },
        { "blocks and samples", ceiling = BLOCKS, counts = "blocks" },
    },
    {
        title = "stock Lua with the module", interpreter = "plain-lua -l blockpipe",
        { "nobody attached", ceiling = { 1.01 } },
        { "samples at 1 kHz", ceiling = { 1.03 }, counts = "none" },
        { "calls and samples", counts = "calls" },
    },
    {
        title = "floors of tools that use hooks", interpreter = "plain-lua",
        { "empty line hook", variant = "line-hook" },
        { "count-hook sampler", variant = "count-hook" },
    },
}

local function arguments_of(program, scale)
    return string.format("'%s/workload.lua' '%s/programs/%s.lua' %d", folder, folder, program[1],
        program[2] * scale)
end

local function selected_modes()
    local modes = {}
    for _, group in ipairs(groups) do
        for _, mode in ipairs(group) do
            if (group.title .. ": " .. mode[1]):find(pattern or "") then
                mode.title, mode.interpreter = group.title, group.interpreter
                mode.driver = group.driver
                mode.instructions, mode.cpu, mode.samples, mode.counted = {}, {}, 0, 0
                table.insert(modes, mode)
            end
        end
    end
    return modes
end

-- The runs are interleaved, and the fastest of each mode counts.
local function time_program(program, modes)
    local best = {}
    for _ = 1, CPU_RUNS do
        for _, mode in ipairs({ PLAIN, table.unpack(modes) }) do
            local run = measure.run(mode, arguments_of(program, CPU_SCALE))
            best[mode] = best[mode] and best[mode].seconds < run.seconds and best[mode] or run
            assert(run.result == best[PLAIN].result, "the program's output changed")
        end
    end
    for _, mode in ipairs(modes) do
        table.insert(mode.cpu, best[mode].seconds / best[PLAIN].seconds)
        mode.samples = mode.samples + best[mode].samples
        mode.counted = mode.counted + best[mode].counted
    end
end

local function count_program(program, modes)
    local arguments = arguments_of(program, 1)
    local plain = measure.run(PLAIN, arguments, 1)
    local slowdown = plain.seconds / measure.run(PLAIN, arguments).seconds
    for _, mode in ipairs(modes) do
        local run = measure.run(mode, arguments, slowdown)
        table.insert(mode.instructions, run.instructions / plain.instructions)
    end
end

local function geometric_mean(ratios)
    local sum = 0
    for _, ratio in ipairs(ratios) do
        sum = sum + math.log(ratio)
    end
    return math.exp(sum / #ratios)
end

-- Returns whether the mode is within its ceiling.
local function print_row(mode)
    local mean, worst = geometric_mean(mode.instructions), math.max(table.unpack(mode.instructions))
    local ceiling = mode.ceiling or {}
    local holds = mean <= (ceiling[1] or math.huge) and worst <= (ceiling[2] or math.huge)
    io.write(string.format("  %-19s %6.3f %6.3f %9s %5.2f %7d %10d ", mode[1], mean, worst,
        table.concat(ceiling, "/"), geometric_mean(mode.cpu), mode.samples, mode.counted))
    for _, ratio in ipairs(mode.instructions) do
        io.write(string.format(" %6.3f", ratio))
    end
    print(holds and "" or "  OVER THE CEILING")
    return holds
end

local function print_table(modes)
    local all_hold, title = true, nil
    print("Ratios to plain Lua: instructions (mean, worst, and by program), and CPU time")
    io.write(string.format("  %-19s %6s %6s %9s %5s %7s %10s ", "", "mean", "worst", "ceiling",
        "CPU", "samples", "counted"))
    for _, program in ipairs(programs) do
        io.write(string.format(" %6.6s", program[1]))
    end
    print()
    for _, mode in ipairs(modes) do
        if mode.title ~= title then
            title = mode.title
            print(title)
        end
        all_hold = print_row(mode) and all_hold
    end
    return all_hold
end

local modes = selected_modes()
for _, program in ipairs(programs) do
    io.stderr:write("measuring ", program[1], "\n")
    count_program(program, modes)
    time_program(program, modes)
end
os.exit(print_table(modes))
