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
files_to_lint '\.c$' "$@" | xargs -r -n 4 -P "$(nproc)" clang-tidy --quiet -p build 2>&1 |
    sed '/ warnings\? generated\.$/d'
