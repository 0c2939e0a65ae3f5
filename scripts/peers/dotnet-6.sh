#!/usr/bin/env bash
# .NET 6, whose JIT has other defaults, as an installation of its own in .deps/dotnet-6.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

root=$DEPS/dotnet-6
[ ! -x "$root/dotnet" ] || exit 0
# shellcheck source=scripts/dotnet-packs.sh
. "$ROOT/scripts/dotnet-packs.sh"

PACK_VERSION=6.0.36
need_packs Microsoft.NETCore.App.Runtime.linux-x64
pack=$PACKS/Microsoft.NETCore.App.Runtime.linux-x64/$PACK_VERSION/runtimes/linux-x64
framework=$root/shared/Microsoft.NETCore.App/$PACK_VERSION
mkdir -p "$framework" "$root/host/fxr/$PACK_VERSION"
ln -f "$pack"/lib/net6.0/* "$pack"/native/* "$framework"
ln -f "$pack/native/libhostfxr.so" "$root/host/fxr/$PACK_VERSION"
cp "$(realpath "$(command -v dotnet)")" "$root/dotnet"
