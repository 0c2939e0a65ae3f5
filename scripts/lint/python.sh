#!/usr/bin/env bash
# ruff on all Python files, and mypy on the package.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
cd "$ROOT"

mapfile -t files < <(files_to_lint '\.pyi?$' "$@")
[ ${#files[@]} -gt 0 ] || exit 0
need_conda python-lint python=3.12 ruff mypy
tools=$DEPS/python-lint/bin
"$tools/ruff" format --quiet --no-cache --diff "${files[@]}"
"$tools/ruff" check --quiet --no-cache "${files[@]}"
if [ -n "$(files_to_lint '^hosts/python/.*\.pyi?$' "$@")" ]; then
    quietly "$tools/mypy" --strict --cache-dir build/mypy --no-namespace-packages \
        hosts/python/blockpipe/*.py* hosts/python/blockpipe/startup/*.py
fi
