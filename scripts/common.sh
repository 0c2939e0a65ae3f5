# shellcheck shell=bash
# What ./dev and the scripts that it runs share.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
DEPS=$ROOT/.deps
mkdir -p "$DEPS/bin"
export PATH=$ROOT/build/bin:$DEPS/bin:$PATH
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1

say() {
    printf 'dev: %s\n' "$*" >&2
}

fail() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output status=0
    output=$("$@" 2>&1) || status=$?
    [ "$status" -eq 0 ] || printf '%s\n' "$output" >&2
    return "$status"
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        fail "this needs root, and sudo is missing: $*"
    fi
}

# Installs those of the named Debian packages that are missing.
need_packages() {
    local package missing=()
    if ! have dpkg-query; then
        say "this is not Debian or Ubuntu; assuming that the equivalents are installed of: $*"
        return
    fi
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "installing ${missing[*]}"
    quietly as_root apt-get update || say "could not update every package list; trying anyway"
    quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 \
        install -y --no-install-recommends "${missing[@]}"
}

# need_conda FOLDER PACKAGE...: installs conda-forge packages into .deps/FOLDER.
need_conda() {
    local prefix=$DEPS/$1
    shift
    [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ] || return 0
    have micromamba || fail "$* come from conda-forge: install micromamba first"
    say "installing $*"
    rm -rf "$prefix"
    quietly micromamba create -y -p "$prefix" -c conda-forge --override-channels "$@"
    echo "$*" >"$prefix/.packages"
}

# need_npm FOLDER PACKAGE@VERSION...: installs npm packages into .deps/FOLDER/node_modules.
need_npm() {
    local prefix=$DEPS/$1
    shift
    [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ] || return 0
    have npm || need_packages nodejs npm
    say "installing $*"
    mkdir -p "$prefix"
    quietly npm install --prefix "$prefix" --no-audit --no-fund "$@"
    echo "$*" >"$prefix/.packages"
}

# Makes sure of the .NET 10 SDK.
need_dotnet() {
    if [[ $(dotnet --list-sdks 2>/dev/null) != *10.* ]]; then
        need_conda dotnet dotnet-sdk=10
        ln -sf "$DEPS/dotnet/lib/dotnet/dotnet" "$DEPS/bin/dotnet"
    fi
}

# download_nuget FOLDER ID VERSION: unpacks one package into FOLDER/packages/id/VERSION.
download_nuget() {
    local sdk
    sdk=$(dotnet --version)
    cat >"$1/fetch.csproj" <<END
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework>net${sdk%%.*}.0</TargetFramework>
    <NuGetAudit>false</NuGetAudit>
  </PropertyGroup>
  <ItemGroup><PackageDownload Include="$2" Version="[$3]" /></ItemGroup>
</Project>
END
    quietly dotnet restore --disable-build-servers --packages "$1/packages" "$1"
}

# files_to_lint REGEX [FILE]...: the matching ones of the given files, or of the whole project.
files_to_lint() {
    local pattern=$1
    shift
    if [ $# -gt 0 ]; then
        printf '%s\n' "$@"
    else
        git -C "$ROOT" ls-files --cached --others --exclude-standard
    fi | { grep -E "$pattern" || true; }
}
