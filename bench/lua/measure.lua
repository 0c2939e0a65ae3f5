-- Runs one program in one mode, and reads what it cost and what reached the collector.
local measure = {}

local VALGRIND = "valgrind --tool=cachegrind --cache-sim=no --fair-sched=yes"
    .. " --cachegrind-out-file=/dev/null"

---@class Mode
---@field interpreter string  in which {interval} stands for the milliseconds between samples
---@field environment? string
---@field counts? string  collect with these counts, and samples
---@field without_samples? boolean
---@field run_factor? integer  for compare.lua: it is counted this many times as often
---@field variant? string  for workload.lua

---@class Run
---@field result string
---@field seconds number
---@field instructions? integer
---@field samples integer
---@field counted integer

---@param command string
---@return string
local function output_of(command)
    local pipe = assert(io.popen(command .. " 2>&1"))
    local output = pipe:read("a")
    if not pipe:close() then
        error(string.format("%s failed:\n%s", command, output), 0)
    end
    return output
end

---@param run Run
---@param counts string
local function read_trace(run, counts)
    local report = output_of("blockpipe report --json bench.nettrace")
    assert(report:find('"complete":%s*true'), "the trace is cut")
    run.samples = tonumber(report:match('"sample_count":%s*(%d+)'))
    for count in report:gmatch(counts == "calls" and '"calls":%s*(%d+)' or '"count":%s*(%d+)') do
        run.counted = run.counted + tonumber(count)
    end
    assert(counts == "none" or run.counted > 0, "nothing was counted")
end

--- With a slowdown, it counts instructions under valgrind. The sampling interval is stretched by as
--- much, so that the same work gets as many samples as it does at 1 kHz without valgrind.
---@param mode Mode
---@param arguments string
---@param slowdown? number
---@return Run
function measure.run(mode, arguments, slowdown)
    local interpreter = mode.interpreter:gsub("{interval}", math.ceil(slowdown or 1))
    local collect = mode.counts
        and string.format("blockpipe collect -o bench.nettrace --counts %s --interval %.0fus --",
            mode.counts, 1000 * (slowdown or 1))
    if mode.without_samples then -- only this command records so, and it prints after the program
        collect = string.format("blockpipe coverage --loaded-only -o bench.nettrace --counts %s --",
            mode.counts)
    end
    local output = output_of(string.format("{ %s %s %s %s %s %s >result; }",
        mode.environment or "", collect or "", slowdown and VALGRIND or "", interpreter,
        arguments, mode.variant or ""))
    local instructions = output:match("I%s+refs:%s+([%d,]+)")
    local run = {
        result = output_of("head -n 1 result"),
        seconds = tonumber(output:match("cpu seconds: ([%d.]+)")),
        instructions = instructions and tonumber((instructions:gsub(",", ""))),
        samples = 0,
        counted = 0,
    }
    if collect then
        read_trace(run, mode.counts)
    end
    return run
end

return measure
