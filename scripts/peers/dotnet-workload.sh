#!/usr/bin/env bash
# The .NET program that the tests of live sessions attach to.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

sources=$ROOT/tests/live/workload
output=$DEPS/dotnet-workload
diff -rq "$sources" "$output/source" >/dev/null 2>&1 && exit 0

need_dotnet
say "building the .NET workload"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$sources"/* "$scratch"
quietly dotnet build "$scratch" --configuration Release --output "$output" --disable-build-servers
rm -rf "$output/source"
cp -r "$sources" "$output/source"
