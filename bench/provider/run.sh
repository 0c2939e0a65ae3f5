#!/usr/bin/env bash
# The provider's own costs: bytes on the wire, the scan of counters, and pauses without threads.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

quietly cmake --build "$ROOT/build" --target bench-provider
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
TMPDIR=$scratch "$ROOT/build/bench/bin/bench-provider"
