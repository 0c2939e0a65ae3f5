#!/usr/bin/env bash
# What the Python host costs, beside cProfile, coverage.py and py-spy.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"
cd "$ROOT"

bash scripts/peers/python.sh
quietly cmake --build build --target blockpipe_python
export PYTHONPATH=$ROOT/build/lib/blockpipe/python PYTHONHASHSEED=1
export PATH=$PATH:$DEPS/python3.15/bin
# conda-forge's coverage.py has its C tracer, and py-spy can read the interpreter, on 3.12 only.
status=0
"$DEPS/python3.12/bin/python" bench/python/compare.py --peers || status=1
"$DEPS/python3.15/bin/python" bench/python/compare.py || status=1
exit "$status"
