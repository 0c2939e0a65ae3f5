#!/usr/bin/env bash
# A browser, and the library that drives it.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_packages chromium fonts-dejavu-core
need_npm playwright playwright-core@1.64.1
