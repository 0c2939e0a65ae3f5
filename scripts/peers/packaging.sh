#!/usr/bin/env bash
# What makes, fetches and reads an installation.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_packages git man-db fish file dpkg-dev
