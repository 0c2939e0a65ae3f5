#!/usr/bin/env bash
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
cd "$ROOT"

need_packages shellcheck
files_to_lint '\.(sh|bash)$|^dev$|^\.ci/run$' "$@" | xargs -r shellcheck --external-sources
