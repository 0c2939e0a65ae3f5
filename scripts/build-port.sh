#!/usr/bin/env bash
# Usage: build-port.sh aarch64|musl|wasi FOLDER [CMAKE-OPTION]...
# Builds for another machine, with what scripts/peers/ports.sh has installed.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
port=$1
folder=$2
prefix=$DEPS/port-$port

linux=(-DCMAKE_SYSTEM_NAME=Linux -DBLOCKPIPE_STATIC=ON -DCMAKE_FIND_ROOT_PATH="$prefix"
    -DCMAKE_LIBRARY_PATH=/lib -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE}"=ONLY"
    -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER -DCMAKE_C_STANDARD_INCLUDE_DIRECTORIES="$prefix/include")
case $port in
aarch64) options=("${linux[@]}" -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc) ;;
musl) options=("${linux[@]}" -DCMAKE_SYSTEM_PROCESSOR="$(uname -m)" -DCMAKE_C_COMPILER=musl-gcc) ;;
wasi) options=(--toolchain "$ROOT/cmake/WasiToolchain.cmake") ;;
*) fail "there is no port named $port; there are aarch64, musl and wasi" ;;
esac

export PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig PKG_CONFIG_PATH=
quietly cmake -S "$ROOT" -B "$folder" -G Ninja -DBLOCKPIPE_DEPS_DIR="$DEPS" -DBLOCKPIPE_TESTS=OFF \
    "${options[@]}" "${@:3}"
cmake --build "$folder" -j "$(nproc)"
