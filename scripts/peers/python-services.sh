#!/usr/bin/env bash
# Real servers to profile, on the oldest Python that can be loaded into while it runs.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_conda python-services 'python=3.14=*_cp314' gunicorn uvicorn numpy gevent
