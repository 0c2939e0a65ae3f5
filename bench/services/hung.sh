#!/usr/bin/env bash
# How soon a Python that is stuck in a regular expression answers. run.sh sets the PATH.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

TMPDIR=$(mktemp -d)
export TMPDIR
cd "$TMPDIR"
printf '%s\n' 'import re' 'print("ready", flush=True)' 're.fullmatch(r"(\w+\.?)+@", "x" * 60)' >stuck.py
mkfifo output
blockpipe run -- python stuck.py >output &
stuck=$!
disown
trap 'kill -KILL "$stuck"; rm -rf "$TMPDIR"' EXIT
read -r _ <output

# within MILLISECONDS ARGUMENT...: runs blockpipe, whose output goes to the file "said".
within() {
    local limit=$1 start=${EPOCHREALTIME/[.,]/} taken
    shift
    blockpipe "$@" -p "$stuck" >said 2>&1 || fail "$(cat said)"
    taken=$(((${EPOCHREALTIME/[.,]/} - start) / 1000))
    printf '%-31s %5d ms, under %d\n' "$1 of a stuck process" "$taken" "$limit"
    [ "$taken" -lt "$limit" ] || fail "that took too long"
}

within 1000 stack
grep -q 'stuck\.py:3$' said || fail "the stack lacks the line: $(cat said)"
within 4000 collect -d 2s -o stuck.nettrace
blockpipe report stuck.nettrace --json >report.json
grep -Eq '"complete": ?true' report.json || fail "the trace is not whole"
