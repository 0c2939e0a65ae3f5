#!/usr/bin/env bash
# A Python for blockpipe-python, where the system has none that is new enough and conda-forge is
# within reach. Without one the build leaves that host out.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

for python in python3.12 python3.13 python3.14 python3.15 "$DEPS"/python3.*/bin/python3; do
    ! have "$python" || exit 0
done
if have micromamba && ! bash "$ROOT/scripts/peers/python.sh" 3.12; then
    rm -rf "$DEPS/python3.12"
    say "could not install Python 3.12; building without blockpipe-python"
fi
