#!/usr/bin/env bash
# Each CPython that the host supports, the tools that it is compared with, and what builds a wheel.
# With the argument 3.12, only that Python.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_conda python3.12 python=3.12 coverage scikit-build-core
[ "${1-}" != 3.12 ] || exit 0
need_conda python3.13 'python=3.13=*_cp313'
need_conda python3.14 'python=3.14=*_cp314'
need_conda python-3.14.0 'python=3.14.0=*_cp314'
need_conda python3.15 'python=3.15=*_cp315' coverage py-spy
need_packages lcov
