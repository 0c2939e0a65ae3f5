#!/usr/bin/env bash
# Puts every assembly of .NET's untrimmed frameworks through the rewriter. The JIT then compiles
# the copies for CoreCLR, and Chromium runs JSON on those for the browser, the core library included.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"
# shellcheck source=scripts/browser-apps.sh
. "$ROOT/scripts/browser-apps.sh"

bash "$ROOT/scripts/peers/browsers.sh"
need_browser_package
have blockpipe-dotnet || quietly "$ROOT/dev" build
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export BLOCKPIPE_CACHE=$work/cache NODE_PATH=$DEPS/playwright/node_modules DOTNET_TieredPGO=0

check_coreclr() {
    cp -r "$ROOT/bench/framework/compiler" .
    quietly dotnet build compiler -c Release -o built --disable-build-servers
    printf 'Microsoft.NETCore.App and Microsoft.AspNetCore.App: '
    blockpipe-dotnet --probe='*' built/Compiler.dll
    printf 'The same under covered: '
    blockpipe-dotnet --counts=covered --probe='*' built/Compiler.dll
}

check_browser() {
    copy_app "$ROOT/bench/blazor/app" app
    quietly dotnet add app package Blockpipe.Browser --version '*' --no-restore
    quietly dotnet publish app -o site --disable-build-servers -p:Workload=Json \
        -p:PublishTrimmed=false -p:Blockpipe=download -p:BlockpipeFramework=true
    printf 'The browser: %d assemblies, ' "$(find app/obj -path '*/blockpipe/publish/*.dll' | wc -l)"
    node "$ROOT/bench/blazor/drive.cjs" train site/wwwroot page.nettrace
    blockpipe report page.nettrace --json | node -e '
        const { functions } = JSON.parse(require("node:fs").readFileSync(0));
        const ran = functions.filter(({ calls }) => calls > 0);
        console.log(ran.length, "methods ran");
        process.exitCode = ran.some(({ module }) => module === "System.Private.CoreLib") ? 0 : 1;'
}

check_coreclr
check_browser
