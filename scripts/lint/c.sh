#!/usr/bin/env bash
# clang-format, clang-tidy, and a build with warnings as errors.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
cd "$ROOT"

mapfile -t files < <(files_to_lint '\.[ch]$' "$@")
[ ${#files[@]} -gt 0 ] || exit 0
need_packages clang-format clang-tidy
clang-format --dry-run -Werror "${files[@]}"
quietly ./dev build -DBLOCKPIPE_WERROR=ON
quietly cmake --build build -j "$(nproc)" --target benchmarks

# Both take the files on standard input.
tidy_native() {
    xargs -r -n 4 -P "$(nproc)" clang-tidy --quiet -p build
}

tidy_webassembly() {
    local sources
    mapfile -t sources
    [ ${#sources[@]} -gt 0 ] || return 0
    bash scripts/peers/webassembly.sh
    clang-tidy --quiet "${sources[@]}" -- --target=wasm32-unknown-emscripten -Wall -Wextra \
        --sysroot="$(em-config CACHE)/sysroot" -I. -Iprovider/include -Ihosts/browser \
        -Ihosts/lua/include -isystem "$DEPS/lua/src" -isystem build/generated/lua
}

tidy_wasi() {
    local sources
    mapfile -t sources
    [ ${#sources[@]} -gt 0 ] || return 0
    bash scripts/peers/ports.sh wasi
    clang-tidy --quiet "${sources[@]}" -- --target=wasm32-wasi --sysroot=/usr -Wall -Wextra \
        -mexception-handling -D_GNU_SOURCE -I. -Iprovider/include -isystem hosts/wasi/include
}

for_wasi='^hosts/wasi/|_wasi\.c$'
for_webassembly='^(hosts/(dotnet/)?browser|bench/browser|transport/wasm)/|platform_(wasm|page)\.c$'
status=0
files_to_lint '\.c$' "$@" | sed -E "\#$for_webassembly|$for_wasi#d" | tidy_native 2>&1 |
    sed '/ generated\.$/d' || status=1
files_to_lint '\.c$' "$@" | sed -nE "\#$for_webassembly#p" | tidy_webassembly 2>&1 |
    sed '/ generated\.$/d' || status=1
files_to_lint '\.c$' "$@" | sed -nE "\#$for_wasi#p" | tidy_wasi 2>&1 |
    sed '/ generated\.$/d' || status=1
exit "$status"
