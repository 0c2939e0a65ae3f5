#!/usr/bin/env bash
# ReportGenerator, which reads the Cobertura and lcov files as .NET's users do.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_dotnet
if [ ! -x "$DEPS/bin/reportgenerator" ]; then
    say "installing ReportGenerator"
    quietly dotnet tool install --tool-path "$DEPS/bin" dotnet-reportgenerator-globaltool --version 5.6.0
fi
