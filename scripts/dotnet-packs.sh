# shellcheck shell=bash
# Packs of .NET's WebAssembly workload, taken from NuGet one by one. Source it after common.sh.

need_dotnet
PACKS=$DEPS/dotnet-packs/packs
PACK_VERSION=$(dotnet --list-runtimes | sed -n 's/^Microsoft.NETCore.App \(10[^ ]*\) .*/\1/p' |
    tail -n 1)

# need_packs ID...: puts each into $PACKS/ID/$PACK_VERSION, where the SDK would look for it.
need_packs() {
    local id work
    for id in "$@"; do
        [ ! -d "$PACKS/$id/$PACK_VERSION" ] || continue
        say "installing $id"
        work=$(mktemp -d)
        download_nuget "$work" "$id" "$PACK_VERSION"
        [ ! -d "$work/packages/${id,,}/$PACK_VERSION/tools" ] ||
            chmod -R +x "$work/packages/${id,,}/$PACK_VERSION/tools"
        mkdir -p "$PACKS/$id"
        mv "$work/packages/${id,,}/$PACK_VERSION" "$PACKS/$id"
        rm -rf "$work"
    done
}
