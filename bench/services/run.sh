#!/usr/bin/env bash
# What sampling costs uvicorn and gunicorn under wrk, beside py-spy.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"
cd "$ROOT"

bash scripts/peers/python.sh
bash scripts/peers/python-services.sh
need_packages wrk
quietly cmake --build build --target blockpipe_python blockpipe_cli
export PATH=$ROOT/build/bin:$DEPS/python-services/bin:$PATH:$DEPS/python3.15/bin
bash bench/services/hung.sh
python bench/services/compare.py "$@"
