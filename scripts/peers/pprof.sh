#!/usr/bin/env bash
# `go tool pprof`.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

have go || need_packages golang-go
