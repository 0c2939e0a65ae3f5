-- luacheck: read globals pass
-- Two functions take turns, and one lets three times as much time pass.
local function heavy()
    pass(30)
end

local function light()
    pass(10)
end

local _ <close> = assert(require("blockpipe").record("trace.nettrace"))
for _ = 1, 20 do
    heavy()
    light()
end
