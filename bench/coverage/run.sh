#!/usr/bin/env bash
# What `blockpipe coverage` costs on real test suites, beside coverage.py. Arguments name some of the
# parts (time, instructions, labels) and of the suites (pyflakes, networkx, toolz).
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

bash "$ROOT/scripts/peers/python.sh"
bash "$ROOT/scripts/peers/python-projects.sh"
export PATH=$ROOT/build/bin:$PATH
exec "$DEPS/python3.15/bin/python" "$ROOT/bench/coverage/compare.py" "$DEPS" "$@"
