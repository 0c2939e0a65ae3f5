-- Repeats the same work until the file `stop` exists, and fails if the result ever differs.
local run = dofile((...))
local expected = run(1)
print("ready")
io.flush()
repeat
    assert(run(1) == expected)
until os.remove("stop")
print(expected)
