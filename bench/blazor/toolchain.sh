# shellcheck shell=bash
# Lets `dotnet publish` link without the wasm-tools workload: its packs come from NuGet, and
# conda-forge's emscripten stands in for its own. Source it after common.sh.

# shellcheck source=scripts/dotnet-packs.sh
. "$ROOT/scripts/dotnet-packs.sh"

need_packs Microsoft.NETCore.App.Runtime.AOT.linux-x64.Cross.browser-wasm \
    Microsoft.NET.Runtime.{WebAssembly.Sdk,MonoTargets.Sdk,MonoAOTCompiler.Task}
need_conda emscripten-3.1.58 emscripten=3.1.58

stand_in_for_emscripten() {
    local prefix=$DEPS/emscripten-3.1.58 part folder
    for part in Node Cache Sdk; do
        folder=$PACKS/Microsoft.NET.Runtime.Emscripten.3.1.56.$part.linux-x64/$PACK_VERSION/Sdk
        mkdir -p "$folder"
        echo '<Project />' | tee "$folder/Sdk.props" >"$folder/Sdk.targets"
    done
    # .NET's scripts use two names that emscripten dropped after 3.1.56.
    echo 'var _scriptDir; Module["ready"] = readyPromise;' >"$folder/older-names.js"
    cat >"$folder/Sdk.props" <<END
<Project>
  <PropertyGroup>
    <EmscriptenSdkToolsPath>$prefix/</EmscriptenSdkToolsPath>
    <EmscriptenNodeToolsPath>$prefix/</EmscriptenNodeToolsPath>
    <EmscriptenUpstreamBinPath>$prefix/bin/</EmscriptenUpstreamBinPath>
    <EmscriptenUpstreamEmscriptenPath>$prefix/lib/emscripten-3.1.58/</EmscriptenUpstreamEmscriptenPath>
    <WasmCachePath>$prefix/lib/emscripten-3.1.58/cache/</WasmCachePath>
    <EmccExtraLDFlags>--pre-js $folder/older-names.js</EmccExtraLDFlags>
  </PropertyGroup>
  <ItemGroup>
    <EmscriptenPrependPATH Include="$prefix/bin;$prefix/lib/emscripten-3.1.58" />
  </ItemGroup>
</Project>
END
}

stand_in_for_emscripten

# link_app DOTNET-ARGUMENT...: runs `dotnet` with the packs in sight.
link_app() {
    DOTNETSDK_WORKLOAD_PACK_ROOTS=${PACKS%/*} dotnet "$@"
}
