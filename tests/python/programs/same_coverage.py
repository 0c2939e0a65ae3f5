"""same_coverage.py OURS THEIRS: prints how `blockpipe coverage --json` differs from the JSON report
of coverage.py, and nothing if the files, totals, missing lines and missing branches are equal."""

import json
import os
import sys


def read(path):
    with open(path) as file:
        return json.load(file)


ours, theirs = read(sys.argv[1]), read(sys.argv[2])
our_files = {file["path"]: file for file in ours["files"] if file["lines"]}
their_files = {
    os.path.realpath(path): file
    for path, file in theirs["files"].items()
    if file["summary"]["num_statements"]
}
for path in sorted(our_files.keys() ^ their_files.keys()):
    print(path, "is only", "ours" if path in our_files else "theirs")
for path in sorted(our_files.keys() & their_files.keys()):
    mine, other = our_files[path], their_files[path]
    for key in "missing_lines", "missing_branches":
        left, right = ({str(item) for item in file[key]} for file in (mine, other))
        if left != right:
            print(path, key, "only ours:", sorted(left - right), "theirs:", sorted(right - left))
    for key, their_key in ("lines", "num_statements"), ("branches", "num_branches"):
        if mine[key] != other["summary"][their_key]:
            print(path, key, mine[key], "against", other["summary"][their_key])
if abs(ours["percent"] - theirs["totals"]["percent_covered"]) > 1e-9:
    print("percent", ours["percent"], "against", theirs["totals"]["percent_covered"])
