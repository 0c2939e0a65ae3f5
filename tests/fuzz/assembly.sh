#!/usr/bin/env bash
# The PGO tests' own assemblies: generics, exception clauses and awkward signatures.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

bash "$ROOT/scripts/peers/pgo-workloads.sh"
cp "$DEPS/pgo-workloads/Cases/Cases.dll" "$DEPS/pgo-workloads/JsonApp/JsonApp.dll" .
