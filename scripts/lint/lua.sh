#!/usr/bin/env bash
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
cd "$ROOT"

mapfile -t files < <(files_to_lint '\.(lua|rockspec)$' "$@")
[ ${#files[@]} -gt 0 ] || exit 0
need_packages lua-check
luacheck --quiet --no-color --std lua54 --max-line-length 100 "${files[@]}"
