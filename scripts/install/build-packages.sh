#!/usr/bin/env bash
# The compiler, the build tools and the libraries.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_packages gcc libc6-dev cmake ninja-build pkg-config libuv1-dev libprotobuf-c-dev \
    protobuf-c-compiler zlib1g-dev libhttp-parser-dev libxxhash-dev \
    libreadline-dev check libcjson-dev
