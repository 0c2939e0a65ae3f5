#!/usr/bin/env bash
# Mono.Cecil, which puts the probes into .NET assemblies. Without a .NET SDK to fetch it from NuGet,
# the build leaves those hosts out.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

version=0.11.6
target=$DEPS/cecil

[ ! -f "$target/Mono.Cecil.dll" ] || exit 0
sdk=$(dotnet --version 2>/dev/null) || exit 0

say "installing Mono.Cecil"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cat >"$work/fetch.csproj" <<END
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework>net${sdk%%.*}.0</TargetFramework>
    <NuGetAudit>false</NuGetAudit>
  </PropertyGroup>
  <ItemGroup><PackageDownload Include="Mono.Cecil" Version="[$version]" /></ItemGroup>
</Project>
END
if ! quietly dotnet restore --disable-build-servers --packages "$work/packages" "$work"; then
    say "leaving out the hosts of .NET: Mono.Cecil could not be fetched"
    exit 0
fi
mkdir -p "$target"
cp "$work/packages/mono.cecil/$version/lib/net40/"Mono.Cecil{.Pdb,.Mdb,}.dll "$target"
