#!/usr/bin/env bash
# Mono, and the SDK that fetches Mono.Cecil, so that the build includes blockpipe-mono.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_packages mono-devel libmono-2.0-dev libmonosgen-2.0-dev valgrind
need_dotnet
