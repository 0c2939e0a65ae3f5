#!/usr/bin/env bash
# Debian's applications that embed Lua. The servers are unpacked into .deps/lua-servers, since
# installing them would start them, and nginx brings a LuaJIT that conflicts with the others'.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_packages neovim love curl liblua5.3-0 libpcre2-8-0 libpcre3 libssl3 libsystemd0 \
    libopentracing-c-wrapper0

folder=$DEPS/lua-servers
packages=(nginx libnginx-mod-http-lua libnginx-mod-http-ndk lua-resty-core lua-resty-lrucache
    libluajit2-5.1-2 haproxy)
[ "$(cat "$folder/.packages" 2>/dev/null)" != "${packages[*]}" ] || exit 0
say "unpacking ${packages[*]}"
mkdir -p "$folder/archives"
cd "$folder/archives"
if ! quietly apt-get download "${packages[@]}"; then
    quietly as_root apt-get update
    quietly apt-get download "${packages[@]}"
fi
for archive in *.deb; do
    dpkg -x "$archive" "$folder"
    rm "$archive"
done
echo "${packages[*]}" >"$folder/.packages"
