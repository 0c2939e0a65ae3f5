#!/usr/bin/env bash
# Compilers for aarch64, musl and WASI, an emulator, and in .deps/port-NAME the libraries for each.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

# describe_library PREFIX NAME LIBRARY: what pkg-config should say of it.
describe_library() {
    cat >"$1/lib/pkgconfig/$2.pc" <<END
prefix=\${pcfiledir}/../..
Name: $2
Description: $2
Version: 0
Cflags: -I\${prefix}/include
Libs: -L\${prefix}/lib $3
END
}

# fill_prefix PREFIX ROOT TRIPLET: takes headers and static libraries from Debian's layout in ROOT.
# Of xxHash and libcurl only the headers are needed, which are the same everywhere.
fill_prefix() {
    local prefix=$1 headers=$2/usr/include libraries=$2/usr/lib/$3
    mkdir -p "$prefix/include" "$prefix/lib/pkgconfig"
    cp -r "$headers"/{uv,uv.h,zlib.h,zconf.h,http_parser.h,protobuf-c} /usr/include/xxhash.h \
        "/usr/include/$(gcc -dumpmachine)/curl" "$prefix/include"
    cp "$libraries"/lib{z,http_parser,protobuf-c}.a "$prefix/lib"
    cp "$libraries/libuv_a.a" "$prefix/lib/libuv.a"
    describe_library "$prefix" libuv -luv
    describe_library "$prefix" libprotobuf-c -lprotobuf-c
    describe_library "$prefix" libcurl ""
}

# apt runs on a private copy of the package lists, so the system stays of one architecture.
prepare_aarch64() {
    local work=$1 package
    local apt=(apt-get -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State::Lists=$work/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$work/cache")
    mkdir -p "$work/lists/partial" "$work/cache"
    "${apt[@]}" update >"$work/update.log" 2>&1 || true
    (cd "$work" &&
        quietly "${apt[@]}" download libuv1-dev zlib1g-dev libhttp-parser-dev libprotobuf-c-dev)
    for package in "$work"/*.deb; do
        dpkg -x "$package" "$work/root"
    done
    fill_prefix "$work/prefix" "$work/root" aarch64-linux-gnu
}

# add_checked_printing WORK ARCHIVE: Debian's zlib calls two of glibc's fortified functions.
add_checked_printing() {
    musl-gcc -O1 -fPIC -c -x c -o "$1/checked_printing.o" - <<'END'
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int __vsnprintf_chk(char *text, size_t size, int level, size_t room, const char *format, va_list rest)
{
    if (size > room)
        abort();
    return vsnprintf(text, size, format, rest);
}

int __snprintf_chk(char *text, size_t size, int level, size_t room, const char *format, ...)
{
    va_list rest;
    va_start(rest, format);
    int length = __vsnprintf_chk(text, size, level, room, format, rest);
    va_end(rest);
    return length;
}
END
    ar rs "$2" "$1/checked_printing.o"
}

# Debian's static libraries ask next to nothing that musl lacks, but libuv has to be rebuilt.
prepare_musl() {
    local work=$1
    bash "$ROOT/scripts/debian-source.sh" libuv1 libuv
    fill_prefix "$work/prefix" "" "$(gcc -dumpmachine)"
    add_checked_printing "$work" "$work/prefix/lib/libz.a"
    quietly cmake -S "$DEPS/libuv" -B "$work/libuv" -G Ninja -DCMAKE_C_COMPILER=musl-gcc \
        -DCMAKE_C_FLAGS=-O1 -DBUILD_TESTING=OFF
    quietly cmake --build "$work/libuv" --target uv_a
    cp "$work/libuv/libuv_a.a" "$work/prefix/lib/libuv.a"
}

# need_prefix PORT
need_prefix() {
    [ ! -d "$DEPS/port-$1" ] || return 0
    say "preparing the libraries for $1"
    local work
    work=$(mktemp -d "$DEPS/port-$1.XXXXXX")
    "prepare_$1" "$work"
    mv "$work/prefix" "$DEPS/port-$1"
    rm -rf "$work"
}

[ $# -gt 0 ] || set -- aarch64 musl wasi
for port in "$@"; do
    case $port in
    aarch64)
        need_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
        need_prefix aarch64
        ;;
    musl)
        need_packages musl-tools
        need_prefix musl
        ;;
    wasi)
        need_packages clang-14 lld-14 llvm-14 wasi-libc libclang-rt-14-dev-wasm32
        have node || need_packages nodejs
        bash "$ROOT/scripts/debian-source.sh" protobuf-c protobuf-c
        mkdir -p "$DEPS/port-wasi"
        ;;
    *) fail "there is no port named $port; there are aarch64, musl and wasi" ;;
    esac
done
