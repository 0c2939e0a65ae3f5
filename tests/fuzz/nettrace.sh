#!/usr/bin/env bash
# The traces that the reader's tests make, and one of a real Lua program, also gzipped.
set -euo pipefail

build=$(dirname "$(command -v blockpipe)")/..
cmake --build "$build" --target profile.formats profile.store
for suite in formats store; do
    BLOCKPIPE_SEED_FOLDER=$PWD "$build/tests/bin/profile.$suite"
done

BLOCKPIPE_OUTPUT=$PWD/lua blockpipe-lua -e '
    local blockpipe = require "blockpipe"
    local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
    for _ = 1, 3 do
        blockpipe.frame_begin("tick")
        coroutine.wrap(fib)(20)
        pcall(function() error(fib(20)) end)
    end'
gzip -kf lua
