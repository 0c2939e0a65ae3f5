-- luacheck lints Penlight: a file for every ten rounds. Debian installs both for Lua 5.1.
local FOLDER = "/usr/share/lua/5.1/"
package.path = package.path .. ";" .. FOLDER .. "?.lua;" .. FOLDER .. "?/init.lua"

local luacheck = require("luacheck")

local function penlight_files()
    local paths = {}
    for name in require("lfs").dir(FOLDER .. "pl") do
        if name:match("%.lua$") then
            table.insert(paths, FOLDER .. "pl/" .. name)
        end
    end
    table.sort(paths)
    return paths
end

return function(rounds)
    local paths = penlight_files()
    while #paths > math.ceil(rounds / 10) do
        table.remove(paths)
    end
    local report = luacheck.check_files(paths, { std = "lua51" })
    return ("%d files, %d warnings, %d errors"):format(#report, report.warnings, report.errors)
end
