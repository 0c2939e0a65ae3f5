#!/usr/bin/env bash
# The packages that a Blazor app needs. Tests restore into private folders and fall back on this one,
# so that they never see an earlier build of our own package.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

project=$ROOT/examples/blazor/Shop.csproj
packages=$DEPS/blazor-packages
! cmp -s "$project" "$packages/Shop.csproj" || exit 0
need_dotnet
say "installing Blazor's packages"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$project" "$work"
quietly dotnet restore --disable-build-servers --packages "$packages" "$work"
cp "$project" "$packages"
