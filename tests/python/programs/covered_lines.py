"""Lists the lines that the workloads ran, as coverage.py saw them or as lines.info has them."""

import gc
import os
import sys

import blockpipe
import constructs
import library


def work():
    return constructs.run(int, int), library.work()


def show(path, lines):
    # coverage.py itself runs lines of threading.py.
    if os.path.isfile(path) and not path.endswith(("/threading.py", "/covered_lines.py")):
        for line in sorted(lines):
            print(f"{path}:{line}")


def with_coverage():
    import coverage

    tool = coverage.Coverage(cover_pylib=True, data_file=None)
    library.work()
    tool.start()
    kept = work()
    tool.stop()
    for path in sorted(tool.get_data().measured_files()):
        show(path, tool.get_data().lines(path))
    return kept


def with_blockpipe():
    import coverage  # noqa: F401 - so that both runs find the same modules loaded

    library.work()
    with blockpipe.record("blocks.nettrace", counts="blocks"):
        return work()


def with_lcov():
    files = {}
    with open("lines.info") as info:
        for entry in info:
            key, _, value = entry.strip().partition(":")
            if key == "SF":
                lines = files.setdefault(os.path.realpath(value), [])
            elif key == "DA" and not value.endswith(",0"):
                lines.append(int(value.split(",")[0]))
    for path in sorted(files):
        show(path, files[path])


gc.disable()
globals()["with_" + sys.argv[1]]()
