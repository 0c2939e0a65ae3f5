#!/usr/bin/env bash
# Two browsers, and the library that drives them.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_packages chromium firefox-esr fonts-dejavu-core
need_npm playwright playwright-core@1.64.1
