-- Loads and drops many chunks, and prints the process's resident kilobytes early on and at the end.
local function resident_kilobytes()
    local status <close> = assert(io.open("/proc/self/status"))
    return status:read("a"):match("VmRSS:%s*(%d+)")
end

local function survivor() end

local count = tonumber((...))
for n = 1, count do
    load("return " .. n, "=chunk")()
    survivor()
    if n == count // 4 then
        print(resident_kilobytes())
    end
end
print(resident_kilobytes())
