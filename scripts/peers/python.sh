#!/usr/bin/env bash
# The oldest and the newest CPython that the host supports, the tools that it is compared with,
# and what builds a wheel.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_packages lcov
need_conda python3.12 python=3.12 coverage scikit-build-core
need_conda python3.15 'python=3.15=*_cp315' coverage py-spy
