#!/usr/bin/env bash
# The .NET programs that the tests attach to, and TraceEvent as an oracle for the reader.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_packages curl
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# build SOURCE-FOLDER NAME: into .deps/NAME, unless that was built from the same sources.
build() {
    local sources=$ROOT/$1 output=$DEPS/$2
    diff -rq "$sources" "$output/source" >/dev/null 2>&1 && return
    need_dotnet
    say "building $1"
    cp -rL "$sources" "$scratch/$2"
    quietly dotnet build "$scratch/$2" --configuration Release --output "$output" \
        --disable-build-servers
    rm -rf "$output/source"
    cp -rL "$sources" "$output/source"
}

build tests/live/workload dotnet-workload
build tests/live/service dotnet-service
build tests/profile/peer trace-peer
build tests/profile/lines dotnet-lines
build tests/memory/shop dotnet-shop
build tests/dotnet/xunit dotnet-xunit
build tests/dotnet/json dotnet-json
