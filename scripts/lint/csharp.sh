#!/usr/bin/env bash
# The layout of all C#. Warnings are errors when it is compiled.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
cd "$ROOT"

mapfile -t files < <(files_to_lint '\.cs$' "$@")
[ ${#files[@]} -gt 0 ] || exit 0
need_dotnet
dotnet format whitespace --folder --verify-no-changes --include "${files[@]}"
