-- Usage: compare.lua MODES WORKLOAD PROGRAMS [PATTERN]
-- Prints each mode's cost as a ratio to plain Lua, and fails if one is over its ceiling.
--
-- The file MODES returns groups of modes, and a mode inherits its group's fields for measure.lua.
-- Groups with the same `plain` share a baseline, which names the programs and the numbers of runs.
-- A `ceiling` is for the mean and the worst program, and a `rival` mode must cost no less.
local measure = require("measure")

local modes_path, workload, folder, pattern = ...
local CPU_SCALE = 3 -- timed runs are this much longer than those under valgrind

local function arguments_of(program, scale)
    return string.format("'%s' '%s/%s.lua' %d", workload, folder, program[1], program[2] * scale)
end

-- Gives the baselines, each with its modes.
local function select_modes()
    local baselines = {}
    for _, group in ipairs(dofile(modes_path)) do
        for _, mode in ipairs(group) do
            if (group.title .. ": " .. mode[1]):find(pattern or "") then
                setmetatable(mode, { __index = group })
                mode.instructions, mode.cpu = {}, {}
                mode.variance, mode.samples, mode.counted = 0, 0, 0
                if #group.plain == 0 then
                    table.insert(baselines, group.plain)
                end
                table.insert(group.plain, mode)
            end
        end
    end
    return baselines
end

-- The runs are interleaved, and the fastest of each mode counts.
local function time_program(program, plain)
    local best = {}
    for round = 1, plain.timed_runs do
        for _, mode in ipairs({ plain, table.unpack(plain) }) do
            if round == 1 or not mode.is_slow then
                local run = measure.run(mode, arguments_of(program, CPU_SCALE))
                best[mode] = best[mode] and best[mode].seconds < run.seconds and best[mode] or run
                assert(run.result == best[plain].result, "the program's output changed")
            end
        end
    end
    for _, mode in ipairs(plain) do
        table.insert(mode.cpu, best[mode].seconds / best[plain].seconds)
        mode.samples = mode.samples + best[mode].samples
        mode.counted = mode.counted + best[mode].counted
    end
end

-- Gives the mean, the square of its relative standard error, and the last run.
local function count_runs(mode, program, runs, slowdown)
    local sum, squares, run = 0, 0, nil
    runs = runs * (mode.run_factor or 1)
    for _ = 1, runs do
        run = measure.run(mode, arguments_of(program, 1), slowdown)
        sum, squares = sum + run.instructions, squares + run.instructions ^ 2
    end
    local mean = sum / runs
    return mean, math.max(squares / runs / mean ^ 2 - 1, 0) / math.max(runs - 1, 1), run
end

local function count_program(program, plain)
    local runs = program.counted_runs or plain.counted_runs
    local baseline, baseline_variance, run = count_runs(plain, program, runs, 1)
    local slowdown = run.seconds / measure.run(plain, arguments_of(program, 1)).seconds
    for _, mode in ipairs(plain) do
        local mean, variance = count_runs(mode, program, runs, slowdown)
        table.insert(mode.instructions, mean / baseline)
        mode.variance = mode.variance + (variance + baseline_variance) / (#plain.programs) ^ 2
    end
end

local function geometric_mean(ratios)
    local sum = 0
    for _, ratio in ipairs(ratios) do
        sum = sum + math.log(ratio)
    end
    return math.exp(sum / #ratios)
end

-- Where runs differ, as under a JIT compiler, a mean is over only by more than two standard errors.
local function is_over(mean, limit, variance)
    return limit and mean / limit > 1 + 2 * math.sqrt(variance)
end

local function holds(mode, mean, worst)
    local ceiling, rival = mode.ceiling or {}, mode.rival
    return not is_over(mean, ceiling[1], mode.variance) and worst <= (ceiling[2] or math.huge)
        and not (rival and rival.instructions
            and is_over(mean, geometric_mean(rival.instructions), mode.variance + rival.variance))
end

-- Returns whether the mode is within its ceiling.
local function print_row(mode)
    local ratios = #mode.instructions > 0 and mode.instructions or mode.cpu
    local mean, worst = geometric_mean(ratios), math.max(table.unpack(ratios))
    assert(not mode.counts or mode.without_samples or mode.samples > 0, "no samples were recorded")
    io.write(string.format("  %-19s %6.3f %5.3f %6.3f %9s %5.2f %7d %10d ", mode[1], mean,
        mean * math.sqrt(mode.variance), worst, table.concat(mode.ceiling or {}, "/"),
        geometric_mean(mode.cpu), mode.samples, mode.counted))
    for _, ratio in ipairs(ratios) do
        io.write(string.format(" %6.3f", ratio))
    end
    print(holds(mode, mean, worst) and "" or "  OVER THE CEILING")
    return holds(mode, mean, worst)
end

local function print_table(plain)
    local all_hold, title = true, nil
    print(string.format("Ratios to %s: %s (mean, its error, worst, and by program), and CPU time",
        plain.interpreter, plain.counted_runs and "instructions" or "CPU time"))
    io.write(string.format("  %-19s %6s %5s %6s %9s %5s %7s %10s ", "", "mean", "error", "worst",
        "ceiling", "CPU", "samples", "counted"))
    for _, program in ipairs(plain.programs) do
        io.write(string.format(" %6.6s", program[1]))
    end
    print()
    for _, mode in ipairs(plain) do
        if mode.title ~= title then
            title = mode.title
            print(title)
        end
        all_hold = print_row(mode) and all_hold
    end
    io.flush()
    return all_hold
end

local all_hold = true
for _, plain in ipairs(select_modes()) do
    for _, program in ipairs(plain.programs) do
        io.stderr:write("measuring ", program[1], "\n")
        if plain.counted_runs then
            count_program(program, plain)
        end
        time_program(program, plain)
    end
    all_hold = print_table(plain) and all_hold
end
os.exit(all_hold)
