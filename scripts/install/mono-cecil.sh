#!/usr/bin/env bash
# Mono.Cecil, which puts the probes into .NET assemblies. Without a .NET SDK to fetch it from NuGet,
# the build leaves those hosts out.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

version=0.11.6
target=$DEPS/cecil

[ ! -f "$target/Mono.Cecil.dll" ] || exit 0
dotnet --version >/dev/null 2>&1 || exit 0

say "installing Mono.Cecil"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
if ! download_nuget "$work" Mono.Cecil "$version"; then
    say "leaving out the hosts of .NET: Mono.Cecil could not be fetched"
    exit 0
fi
mkdir -p "$target"
cp "$work/packages/mono.cecil/$version/lib/net40/"Mono.Cecil{.Pdb,.Mdb,}.dll "$target"
