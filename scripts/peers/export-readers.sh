#!/usr/bin/env bash
# The programs that read the speedscope, Chrome, folded and lcov exports.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_packages lcov
need_npm speedscope speedscope@1.25.0
