-- luacheck: read globals now
-- Three to one again, in turns of under a microsecond and without a branch or a call.
local LINE = "n = (n * 31 + 7) % 1009 "
local heavy, light = assert(load(string.format(
    "local function heavy(n) %s return n end\nlocal function light(n) %s return n end\n"
        .. "return heavy, light",
    LINE:rep(30), LINE:rep(10)
), "=pair"))()

local _ <close> = assert(require("blockpipe").record("trace.nettrace", { interval = 0.00005 }))
local n, deadline = 1, now() + 200
while now() < deadline do
    for _ = 1, 1000 do
        n = light(heavy(n))
    end
end
