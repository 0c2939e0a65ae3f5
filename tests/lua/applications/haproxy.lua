-- luacheck: read globals core
local work = require("work")

core.register_service("answer", "http", function(request)
    local text = work.answer(request.path:sub(2)) .. "\n"
    request:set_status(200)
    request:add_header("content-length", #text)
    request:start_response()
    request:send(text)
end)
