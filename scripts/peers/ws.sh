#!/usr/bin/env bash
# Another WebSocket implementation, and a maker of certificates for the https test.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_npm ws ws@8.23.4
have openssl || need_packages openssl
