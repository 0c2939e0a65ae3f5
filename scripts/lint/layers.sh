#!/usr/bin/env bash
# Each folder, also within server/, includes only the layers below it,
# and no file depends on itself through others.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
cd "$ROOT"

# Prints "FILE INCLUDED" for each include of one of the product's own files.
list_includes() {
    local file included folder
    files_to_lint '^(base|schema|transport|provider|server|hosts|examples)/.*\.[ch]$' |
        xargs grep -Ho '^#include "[^"]*' | sed 's/:#include "/ /' |
        while read -r file included; do
            for folder in "${file%/*}/" "${file%/*/*}/" ""; do
                if [ -f "$folder$included" ]; then
                    echo "$file $folder$included"
                    break
                fi
            done
        done
}

includes=$(list_includes)
awk '
    BEGIN {
        below["schema"] = below["transport"] = below["hosts"] = "base"
        below["provider"] = below["server"] = "base schema transport"
        inside["clr"] = inside["heap"] = "support"
        inside["profile"] = "support clr"
        inside["pgo"] = "support clr profile"
        inside["compare"] = inside["coverage"] = inside["top"] = "support profile"
        inside["report"] = "support profile coverage"
        inside["export"] = "support profile coverage heap pgo"
        inside["push"] = "support profile export"
        inside["live"] = "support profile coverage heap export push"
        inside["web"] = "support profile coverage heap compare report export live"
    }
    {
        split($1, from, "/")
        split($2, to, "/")
        if (from[1] == "server" && to[1] == "server")
            allowed = from[2] == "cli" || index(" " from[2] " " inside[from[2]] " ", " " to[2] " ")
        else
            allowed = from[1] == to[1] || index(below[from[1]], to[1])
        if (!allowed) {
            print $1 " may not include " $2
            failed = 1
        }
    }
    END { exit failed }' <<<"$includes"

# A source and its header count as one. tsort fails, and names the files, if they form a loop.
sed -E 's/\.[ch]( |$)/\1/g' <<<"$includes" | tsort >/dev/null
