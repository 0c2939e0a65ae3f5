#!/usr/bin/env bash
# TraceEvent as an oracle for the reader, with .NET programs to record.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

sources=$ROOT/tests/profile/peer
output=$DEPS/trace-peer
diff -rq "$sources" "$output/source" >/dev/null 2>&1 && exit 0

need_dotnet
say "building the TraceEvent peer"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$sources"/* "$scratch"
quietly dotnet build "$scratch" --configuration Release --output "$output" --disable-build-servers
rm -rf "$output/source"
cp -r "$sources" "$output/source"
