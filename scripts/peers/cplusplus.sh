#!/usr/bin/env bash
# A C++ compiler, to check the public headers with.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_packages g++
