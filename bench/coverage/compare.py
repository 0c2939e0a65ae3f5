"""compare.py DEPS [PART]...: the cost of coverage, from the command to the printed table, with
branches. Every figure includes all the processes that the command starts.
"""

import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

DEPS = Path(sys.argv[1])
PROJECTS = DEPS / "python-projects/lib/python3.12/site-packages"
ALGORITHMS = ["shortest_paths", "tree", "components", "traversal"]
SUITES = {
    "toolz": ["toolz"],
    "pyflakes": ["pyflakes", "-k", "not IntegrationTests and not TestMain"],
    "networkx": [
        *(f"networkx/{part}" for part in ("classes", "utils", "readwrite")),
        *(f"networkx/algorithms/{part}" for part in ALGORITHMS),
    ],
}
WHOLE_SUITES = ["toolz", "pyflakes"]
MOST_INSTRUCTIONS, MOST_BYTES_PER_TEST, TIMINGS = 1.05, 10_000, 3

type Command = list[str]


def python(release: str) -> str:
    return str(DEPS / f"python{release}/bin/python")


def pytest(project: str) -> Command:
    return ["-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "no:xdist", *SUITES[project]]


def ours(release: str, project: str, *options: str) -> list[Command]:
    command = [python(release), *pytest(project)]
    return [["blockpipe", "coverage", "--source", project, *options, "--", *command]]


def theirs(release: str, project: str, *settings: str) -> list[Command]:
    Path(".coveragerc").write_text("\n".join(["[run]", "branch=1", f"source={project}", *settings]))
    tool = [python(release), "-m", "coverage"]
    return [[*tool, "run", *pytest(project)], [*tool, "report", "-m"]]


def run(release: str, commands: list[Command]) -> tuple[float, str]:
    """Gives the CPU seconds and the output. A suite may have tests that fail without us too."""
    os.environ["BLOCKPIPE_PYTHON"] = python(release)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = "".join(
        subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
        for command in commands
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    wants_table = any("coverage" in command for command in commands)
    if " passed" not in output or (wants_table and "TOTAL" not in output):
        sys.exit(f"{commands} failed:\n{output[-2000:]}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def best_times(release: str, *rivals: list[Command]) -> list[float]:
    rounds = [[run(release, commands)[0] for commands in rivals] for _ in range(TIMINGS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def compare_time() -> Iterator[str]:
    # Before 3.14 coverage.py cannot take branches from sys.monitoring.
    for release, core in ("3.12", "ctrace"), ("3.15", "sysmon"):
        for project in WHOLE_SUITES:
            alone = [[python(release), *pytest(project)]]
            rivals = alone, ours(release, project), theirs(release, project, f"core={core}")
            plain, own, other = best_times(release, *rivals)
            print(
                f"{project} on {release}, CPU against {plain:.1f} s: blockpipe {own / plain:.2f}, "
                f"coverage.py's {core} {other / plain:.2f}",
                flush=True,
            )
            if own >= other:
                yield f"{project} on {release} takes more CPU than with coverage.py"


def count_instructions(release: str, command: Command) -> int:
    with tempfile.TemporaryDirectory() as folder:
        valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--trace-children=yes"]
        logs = [f"--log-file={folder}/%p", f"--cachegrind-out-file={os.devnull}"]
        run(release, [[*valgrind, "--fair-sched=yes", *logs, *command]])
        text = "".join(log.read_text() for log in Path(folder).iterdir())
    return sum(int(refs.replace(",", "")) for refs in re.findall(r"I\s+refs:\s+([\d,]+)", text))


def compare_instructions() -> Iterator[str]:
    for release in "3.12", "3.15":
        for project in WHOLE_SUITES:
            alone = [python(release), *pytest(project)]
            run(release, [alone])
            plain = count_instructions(release, alone)
            ratio = count_instructions(release, ours(release, project)[0]) / plain
            print(f"{project} on {release}, instructions: {ratio:.3f} of {plain:,}", flush=True)
            if ratio > MOST_INSTRUCTIONS:
                yield f"that is past the ceiling of {MOST_INSTRUCTIONS}"


def compare_labels() -> Iterator[str]:
    """The C tracer is the fastest core that coverage.py has contexts with."""
    release, project = "3.12", "networkx"
    unlabelled = run(release, ours(release, project, "-o", "whole.nettrace"))[0]
    own, output = run(release, ours(release, project, "--by-test", "-o", "tests.nettrace"))
    other = run(release, theirs(release, project, "dynamic_context=test_function"))[0]
    tests = sum(map(int, re.findall(r"(\d+) (?:passed|failed)", output)))
    size = (os.path.getsize("tests.nettrace") - os.path.getsize("whole.nettrace")) / tests
    print(
        f"a label for each of {tests} tests, CPU: blockpipe {own:.1f} s ({unlabelled:.1f} s "
        f"without), coverage.py's contexts {other:.1f} s; {size:.0f} bytes a test"
    )
    if own >= other or size > MOST_BYTES_PER_TEST:
        yield f"labels should beat contexts, in under {MOST_BYTES_PER_TEST} bytes a test"


def main() -> None:
    parts = {"time": compare_time, "instructions": compare_instructions, "labels": compare_labels}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(PYTHONPATH=str(PROJECTS), PYTHONHASHSEED="1")
        os.environ["PYTHONPYCACHEPREFIX"] = os.path.join(folder, "bytecode")
        for project in SUITES:
            shutil.copytree(PROJECTS / project, project)
        for release in "3.12", "3.15":  # as an installer does
            subprocess.run([python(release), "-m", "compileall", "-qq", *SUITES], check=True)
        failures = [failure for name in sys.argv[2:] or parts for failure in parts[name]()]
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
