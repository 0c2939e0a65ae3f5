-- Each comment gives the name of the function that starts on its line. None of them ever runs.
-- luacheck: ignore
local function fib() end --> fib
local assigned = function() end --> assigned
local later
later = function() end --> later
function global() end --> global
other_global = function() end --> other_global

local M = { nested = {} }
function M.parse() end --> M.parse
function M.nested.deep() end --> M.nested.deep
M["with space"] = function() end --> M["with space"]
M[3] = function() end --> M[3]
M[later] = function() end --> M[later]
M.a_key_that_is_too_long_to_be_one_of_the_short_strings = function() end --> M.a_key_that_is_too_long_to_be_one_of_the_short_strings
M.fallback = M.fallback or function() end --> M.fallback

Account = {}
function Account:deposit() end --> Account:deposit
function Account.open(owner) end --> Account.open

local handlers = {
    get = function() end, --> handlers.get
    admin = {
        reset = function(self) end, --> handlers.admin:reset
    },
    function() end, --> handlers[1]
    function() end, --> handlers[2]
}

local first, second =
    function() end, --> first
    function() end --> second

local proxy = setmetatable({}, {
    __index = function() end, --> __index
})

table.sort({}, function() end) --> table.sort callback

local function outer(list) --> outer
    local function inner() end --> inner
    later = function() end --> later
    function M.added() end --> M.added
    list:each(function() end) --> list:each callback in outer
    for index = 1, 2 do
        local in_loop = function() end --> in_loop
    end
    return function() --> anonymous in outer
        return function() end --> anonymous in outer
    end
end

return {
    exported = function() end, --> exported
}
