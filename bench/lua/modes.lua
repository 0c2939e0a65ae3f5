-- The groups of modes for compare.lua: Lua 5.4, built from one source with the same flags.

-- About 250 million instructions each.
local programs = {
    { "calls", 100 }, { "loops", 60 }, { "tables", 55 }, { "strings", 55 },
    { "coroutines", 80 }, { "objects", 60 }, { "luacheck", 40 },
}
local plain = { interpreter = "plain-lua", programs = programs, counted_runs = 1, timed_runs = 5 }

local DETACHED, SAMPLES, BLOCKS = { 1.01, 1.02 }, { 1.03, 1.07 }, { 1.15, 1.25 }
return {
    {
        title = "blockpipe-lua", plain = plain, interpreter = "blockpipe-lua",
        { "nobody attached", ceiling = DETACHED },
        { "after detaching", ceiling = DETACHED, variant = "detached" },
        { "samples at 1 kHz", ceiling = SAMPLES, counts = "none" },
        { "covered and samples", ceiling = { 1.02, 1.07 }, counts = "covered" },
        { "blocks and samples", ceiling = BLOCKS, counts = "blocks" },
    },
    {
        title = "blockpipe-lua without a thread", plain = plain, interpreter = "blockpipe-lua",
        environment = "BLOCKPIPE_DRIVER=host",
        { "nobody attached" },
        { "samples at 1 kHz", counts = "none" },
        { "blocks and samples", ceiling = BLOCKS, counts = "blocks" },
    },
    {
        title = "stock Lua with the module", plain = plain, interpreter = "plain-lua -l blockpipe",
        { "nobody attached", ceiling = { 1.01 } },
        { "samples at 1 kHz", ceiling = { 1.03 }, counts = "none" },
        { "calls and samples", counts = "calls" },
    },
    {
        title = "floors of tools that use hooks", plain = plain, interpreter = "plain-lua",
        { "empty line hook", variant = "line-hook" },
        { "count-hook sampler", variant = "count-hook" },
    },
}
