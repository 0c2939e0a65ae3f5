#!/usr/bin/env bash
# Our own Lua programs, as they are and with edits of each kind after a NUL.
set -euo pipefail

cp "$(dirname "$0")"/../lua/programs/*.lua .
for source in *.lua; do
    {
        cat "$source"
        printf '\0%s' "$(seq -s '' 1 40)"
    } >"$source.edited"
done
