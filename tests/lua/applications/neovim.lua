-- luacheck: read globals vim
-- Answers the lines of standard input from Neovim's event loop.
local work = require("work")
local input = vim.loop.new_pipe(false)
io.stdout:setvbuf("no")
input:open(0)
input:read_start(vim.schedule_wrap(function(_, text)
    if not text then
        vim.cmd("quit")
    end
    for line in text:gmatch("[^\n]+") do
        io.write(work.answer(line), "\n")
    end
end))
io.write("ready\n")
