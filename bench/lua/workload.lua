-- Usage: workload.lua PROGRAM ROUNDS [detached|line-hook|count-hook]
-- Runs one program of programs/, and writes the process's CPU time to standard error.
local program, rounds, variant = ...
local run = dofile(program)

-- Valgrind cannot grow the C stack while it delivers the module's signal.
local function grow_stack(depth)
    return depth > 0 and string.gsub(" ", " ", function() grow_stack(depth - 1) end)
end
grow_stack(12)

if variant == "detached" then
    local recording = assert(require("blockpipe").record("warm-up.nettrace"))
    run(0)
    recording:stop()
else
    run(0)
end
if variant == "line-hook" or variant == "count-hook" then
    require("hooks")[variant]()
end

print(run(tonumber(rounds)))
io.stderr:write(string.format("cpu seconds: %.6f\n", os.clock()))
