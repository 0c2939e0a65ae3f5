#!/usr/bin/env bash
# `collect --push` is compiled against libcurl's headers, and loads the library when it is used.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

pkg-config --exists libcurl || need_packages libcurl4-openssl-dev
