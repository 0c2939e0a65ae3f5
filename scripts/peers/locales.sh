#!/usr/bin/env bash
# The sources from which the tests build a locale with a decimal comma.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_packages locales
