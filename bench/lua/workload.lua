-- Usage: workload.lua PROGRAM ROUNDS [detached|line-hook|count-hook]
-- Runs one program of programs/, and writes the process's CPU time to standard error.
local program, rounds, variant = ...
local run = dofile(program)

if variant == "detached" then
    local _ <close> = assert(require("blockpipe").record("warm-up.nettrace"))
    run(0)
else
    run(0)
end
if variant == "line-hook" or variant == "count-hook" then
    require("hooks")[variant]()
end

print(run(tonumber(rounds)))
io.stderr:write(string.format("cpu seconds: %.6f\n", os.clock()))
