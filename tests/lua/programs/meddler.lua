-- Usage: meddler.lua SCRIPT
-- Runs it under a hook that changes the label, and starts and stops sessions of every kind, between
-- any two instructions.
local blockpipe = require("blockpipe")
local kinds = { "blocks", "covered", "calls" }
local turn, recording = 0, nil

local function meddle()
    turn = turn + 1
    if turn % 4 < 2 then
        blockpipe.label("turn " .. turn)
    elseif recording then
        recording = assert(recording:stop()) and nil
    else
        recording = assert(blockpipe.record("inner.nettrace", { counts = kinds[turn % 3 + 1] }))
    end
end

local program = assert(loadfile((...)))
local create = coroutine.create
coroutine.create = function(body) -- luacheck: ignore 122
    local thread = create(body)
    if _VERSION ~= "Lua 5.1" then -- LuaJIT has one hook for all
        debug.sethook(thread, meddle, "", 499)
    end
    return thread
end
debug.sethook(meddle, "", 4999)
program()
debug.sethook()
assert(turn > 20)
