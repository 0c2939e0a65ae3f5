# shellcheck shell=bash
# Source it after common.sh.

# copy_app SOURCE FOLDER: copies a .NET WebAssembly app to where it restores Blockpipe.Browser as it
# was last built here, and not a copy that NuGet has kept.
copy_app() {
    mkdir -p "$2"
    cp -r "$1/." "$2"
    cat >"$2/Directory.Build.props" <<END
<Project>
  <PropertyGroup>
    <RestoreAdditionalProjectSources>$ROOT/build/browser/nuget</RestoreAdditionalProjectSources>
    <RestoreAdditionalProjectFallbackFolders>$DEPS/blazor-packages</RestoreAdditionalProjectFallbackFolders>
    <RestorePackagesPath>\$(MSBuildThisFileDirectory)obj/packages</RestorePackagesPath>
  </PropertyGroup>
</Project>
END
}

# Builds build/browser/nuget, and installs what the apps need.
need_browser_package() {
    bash "$ROOT/scripts/peers/blazor.sh"
    bash "$ROOT/scripts/peers/webassembly.sh"
    bash "$ROOT/scripts/install/mono-cecil.sh"
    quietly bash "$ROOT/scripts/build-browser.sh" --target nuget_package
}
