#!/usr/bin/env bash
# crossgen2, and the programs that the tests and the benchmark of PGO run on Mono and on .NET.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

sources=$ROOT/tests/pgo/workloads
output=$DEPS/pgo-workloads
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
need_dotnet

# The SDK picks the version that fits its runtime, as it does for `dotnet publish`.
install_crossgen2() {
    say "installing crossgen2"
    cat >"$work/fetch.csproj" <<'END'
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework>net10.0</TargetFramework>
    <PublishReadyToRun>true</PublishReadyToRun>
    <SelfContained>false</SelfContained>
    <NuGetAudit>false</NuGetAudit>
  </PropertyGroup>
</Project>
END
    quietly dotnet restore --disable-build-servers --use-current-runtime \
        --packages "$work/packages" "$work/fetch.csproj"
    rm -rf "$DEPS/crossgen2"
    cp -r "$work"/packages/microsoft.netcore.app.crossgen2.*/*/tools "$DEPS/crossgen2"
    chmod +x "$DEPS/crossgen2/crossgen2"
    ln -sf ../crossgen2/crossgen2 "$DEPS/bin/crossgen2"
}

build_workloads() {
    local name
    say "building the PGO workloads"
    rm -rf "$output"
    cp -r "$sources" "$work/sources"
    for name in JsonApp Cases; do
        # The symbols name the copy of the sources that stays.
        quietly dotnet build "$work/sources/$name" --configuration Release --disable-build-servers \
            --output "$output/$name" "-p:PathMap=$work/sources=$output/sources"
        printf '{"runtimeOptions": {"framework": {"name": "%s", "version": "10.0.0"}}}\n' \
            Microsoft.NETCore.App >"$output/$name/$name.runtimeconfig.json"
    done
    cp -r "$sources" "$output/sources"
}

[ -x "$DEPS/bin/crossgen2" ] || install_crossgen2
diff -rq "$sources" "$output/sources" >/dev/null 2>&1 || build_workloads
