#!/usr/bin/env bash
# Our own Lua programs, as text, as bytecode and stripped.
set -euo pipefail

cp "$(dirname "$0")"/../lua/programs/*.lua .
for source in *.lua; do
    SOURCE=$source blockpipe-lua -e '
        local source = os.getenv("SOURCE")
        for suffix, strip in pairs({ [".full"] = false, [".stripped"] = true }) do
            assert(io.open(source .. suffix, "wb")):write(string.dump(loadfile(source), strip)):close()
        end'
done
