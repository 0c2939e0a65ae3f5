#!/usr/bin/env bash
# Real Python projects that ship their tests, and what runs those. All but greenlet are pure Python,
# so every release can use this one folder.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"

need_conda python-projects python=3.12 pytest pytest-xdist networkx=3.5 pyflakes toolz greenlet
