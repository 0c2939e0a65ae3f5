-- Usage: compare.lua LCOV-FILE LUACOV-REPORT
-- Lists the lines that only one of the two calls missed, and fails if the other says that one ran.
local lcov_path, report_path = ...

-- Both give, by file and line, whether it ran. Files go by their path from src/.
local function read_lcov()
    local files, current = {}, nil
    for record in io.lines(lcov_path) do
        local path, line, count = record:match("^SF:.-(src/.*)"), record:match("^DA:(%d+),(%d+)")
        if path then
            current, files[path] = path, {}
        elseif line then
            files[current][tonumber(line)] = count ~= "0"
        end
    end
    return files
end

local function read_report()
    local files = {}
    local report = assert(io.open(report_path)):read("a"):gsub(("="):rep(78) .. "\n", "\0")
    local width = #report:match("\n(%*+0) ")
    for path, listing in report:gmatch("\0(src/[^\n]*)\n\0([^\0]*)") do
        local number = 0
        files[path] = {}
        for text in listing:gmatch("([^\n]*)\n") do
            local count = text:sub(1, width):match("%d+$")
            number = number + 1
            files[path][number] = count and count ~= "0"
        end
    end
    return files
end

local WORDS = { [true] = "ran", [false] = "missed" }
local ours, theirs = read_lcov(), read_report()
local paths, tally, conflicts = {}, {}, 0
for path in pairs(ours) do
    table.insert(paths, path)
end
table.sort(paths)

local function compare_file(path)
    local number = 0
    for text in io.lines(path) do
        number = number + 1
        local our, their = ours[path][number], theirs[path][number]
        local verdict = ("Blockpipe %s, luacov %s")
            :format(WORDS[our] or "no line", WORDS[their] or "no line")
        tally[verdict] = (tally[verdict] or 0) + 1
        if our ~= their and (our == false or their == false) then
            print(("  %s:%d: %s: %s"):format(path, number, verdict, text:match("%S.*")))
            conflicts = conflicts + ((our or their) and 1 or 0)
        end
    end
end

for _, path in ipairs(paths) do
    if theirs[path] then
        compare_file(path)
    else
        print(("  %s: luacov leaves it out"):format(path))
    end
end
for path in pairs(theirs) do
    assert(ours[path], "Blockpipe leaves out " .. path)
end
local rows = {}
for verdict, count in pairs(tally) do
    table.insert(rows, ("  %-36s %5d lines"):format(verdict, count))
end
table.sort(rows)
print(table.concat(rows, "\n"))
os.exit(conflicts == 0 and tally["Blockpipe missed, luacov missed"] ~= nil)
