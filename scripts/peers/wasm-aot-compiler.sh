#!/usr/bin/env bash
# mono-aot-cross, .NET's ahead-of-time compiler for the browser, and llvm-nm to read what it wrote.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
# shellcheck source=scripts/dotnet-packs.sh
. "$ROOT/scripts/dotnet-packs.sh"

need_packages llvm-19 # an older one cannot read the compiler's bitcode
need_packs Microsoft.NETCore.App.Runtime.AOT.linux-x64.Cross.browser-wasm
compiler=$PACKS/Microsoft.NETCore.App.Runtime.AOT.linux-x64.Cross.browser-wasm/$PACK_VERSION
ln -sfr "$compiler/tools/mono-aot-cross" "$DEPS/bin/mono-aot-cross"
