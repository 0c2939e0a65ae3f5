#!/usr/bin/env bash
# Microsoft's released diagnostic tools.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_dotnet
for tool in dotnet-trace dotnet-stack dotnet-counters dotnet-gcdump; do
    if [ ! -x "$DEPS/bin/$tool" ]; then
        say "installing $tool"
        quietly dotnet tool install --tool-path "$DEPS/bin" "$tool" --version 10.0.750501
    fi
done
