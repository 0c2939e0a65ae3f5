-- luacheck: globals love
-- Answers the lines of standard input, which a second state reads, from LÖVE's own loop.
local work = require("work")
local lines = love.thread.getChannel("lines")

function love.load()
    io.stdout:setvbuf("no")
    love.thread.newThread([[
        local lines = love.thread.getChannel("lines")
        for line in io.lines() do lines:push(line) end
        lines:push("quit")
    ]]):start()
    print("ready")
end

function love.update()
    local line = lines:pop()
    if line == "quit" then
        love.event.quit()
    elseif line then
        print(work.answer(line))
    end
end
