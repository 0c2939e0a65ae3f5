"""compare.py DEPS [PART]... [SUITE]...: the cost of coverage, from the command to the printed
table, with branches. Every figure includes all the processes that the command starts.
"""

import contextlib
import ctypes
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

DEPS = Path(sys.argv[1])
PROJECTS = DEPS / "python-projects/lib/python3.12/site-packages"


@dataclass
class Suite:
    sources: list[str]
    tests: list[str]


SUITES = {
    "pyflakes": Suite(["pyflakes"], ["pyflakes", "-k", "not IntegrationTests and not TestMain"]),
    "networkx": Suite(["networkx/readwrite"], ["networkx/readwrite"]),
    "toolz": Suite(["toolz"], ["toolz"]),
}
CHOSEN = {name: SUITES[name] for name in sys.argv[2:] if name in SUITES} or SUITES
ALGORITHMS = [
    f"algorithms/{part}" for part in ("shortest_paths", "tree", "components", "traversal")
]
MANY_TESTS = Suite(
    ["networkx"], [f"networkx/{part}" for part in ("classes", "utils", "readwrite", *ALGORITHMS)]
)
MOST_INSTRUCTIONS, MOST_BYTES_PER_TEST, TIMINGS = 1.05, 10_000, 2
SET_CHILD_SUBREAPER = 36

type Command = list[str]


def python(release: str) -> str:
    return str(DEPS / f"python{release}/bin/python")


def pytest(suite: Suite) -> Command:
    return ["-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "no:xdist", *suite.tests]


def alone(release: str, suite: Suite) -> list[Command]:
    return [[python(release), *pytest(suite)]]


def ours(release: str, suite: Suite, *options: str) -> list[Command]:
    sources = [f"--source={source}" for source in suite.sources]
    return [["blockpipe", "coverage", *sources, *options, "--", *alone(release, suite)[0]]]


def theirs(release: str, suite: Suite, *settings: str) -> list[Command]:
    lines = ["[run]", "branch=1", "source=" + ",".join(suite.sources), *settings]
    Path(".coveragerc").write_text("\n".join(lines))
    tool = [python(release), "-m", "coverage"]
    return [[*tool, "run", *pytest(suite)], [*tool, "report", "-m"]]


def wait_for_orphans() -> None:
    """Those that multiprocessing leaves behind belong to the cost too."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()


def run(release: str, commands: list[Command]) -> tuple[float, str]:
    """Gives the CPU seconds and the output. A suite may have tests that fail without us too."""
    os.environ["BLOCKPIPE_PYTHON"] = python(release)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = "".join(
        subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
        for command in commands
    )
    wait_for_orphans()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    wants_table = any("coverage" in command for command in commands)
    if " passed" not in output or (wants_table and "TOTAL" not in output):
        sys.exit(f"{commands} failed:\n{output[-2000:]}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def totals(output: str) -> list[str]:
    """The numbers of lines, of missed lines and of branches, in either tool's table."""
    row = next(line for line in output.splitlines() if "TOTAL" in line)
    return re.findall(r"\d+", row.replace(",", ""))[:3]


def compare_time() -> Iterator[str]:
    # Before 3.14 coverage.py cannot take branches from sys.monitoring.
    for release, core in ("3.12", "ctrace"), ("3.15", "sysmon"):
        for name, suite in CHOSEN.items():
            rivals = (
                alone(release, suite),
                ours(release, suite),
                theirs(release, suite, f"core={core}"),
            )
            rounds = [[run(release, commands) for commands in rivals] for _ in range(TIMINGS)]
            (plain, _), (own, own_table), (other, other_table) = map(min, zip(*rounds, strict=True))
            print(
                f"{name} on {release}, CPU against {plain:.1f} s: blockpipe {own / plain:.2f}, "
                f"coverage.py's {core} {other / plain:.2f}",
                flush=True,
            )
            if own >= other:
                yield f"{name} on {release} takes more CPU than with coverage.py"
            if totals(own_table) != totals(other_table):
                yield f"{name} on {release}: {totals(own_table)} is not {totals(other_table)}"


def count_by_process(release: str, command: Command, tool: str, option: str) -> list[list[bytes]]:
    """The command line and the instructions in each file that valgrind writes."""
    with tempfile.TemporaryDirectory() as folder:
        valgrind = ["valgrind", f"--tool={tool}", option, "--trace-children=yes"]
        files = [f"--log-file={folder}/log.%p", f"--{tool}-out-file={folder}/counts.%p"]
        run(release, [[*valgrind, "--fair-sched=yes", *files, *command]])
        return [
            re.findall(rb"^(?:cmd|summary): +(.*)", part.read_bytes(), re.MULTILINE)
            for part in Path(folder).glob("counts.*")
        ]


def count_instructions(release: str, command: Command) -> int:
    """A forked child starts with its parent's count. Only the slower tool can zero that first."""
    parts = count_by_process(release, command, "cachegrind", "--cache-sim=no")
    if len({line for line, _ in parts}) < len(parts):
        parts = count_by_process(release, command, "callgrind", "--dump-before=fork")
    return sum(int(count) for _, count in parts)


def compare_instructions() -> Iterator[str]:
    for release in "3.15", "3.12":
        for name, suite in CHOSEN.items():
            run(release, ours(release, suite))  # fills the bytecode caches
            plain = count_instructions(release, alone(release, suite)[0])
            ratio = count_instructions(release, ours(release, suite)[0]) / plain
            print(f"{name} on {release}, instructions: {ratio:.3f} of {plain:,}", flush=True)
            if ratio > MOST_INSTRUCTIONS:
                yield f"{name} on {release} is past its ceiling of {MOST_INSTRUCTIONS}"


def compare_labels() -> Iterator[str]:
    """The C tracer is the fastest core that coverage.py has contexts with."""
    release, suite = "3.12", MANY_TESTS
    own, output = run(release, ours(release, suite, "--by-test", "-o", "tests.nettrace"))
    other = run(release, theirs(release, suite, "dynamic_context=test_function"))[0]
    tests = sum(map(int, re.findall(r"(\d+) (?:passed|failed)", output)))
    size = os.path.getsize("tests.nettrace") / tests
    print(
        f"a label for each of {tests} tests, CPU: blockpipe {own:.1f} s, coverage.py's contexts "
        f"{other:.1f} s; the whole trace has {size:.0f} bytes a test"
    )
    if own >= other or size > MOST_BYTES_PER_TEST:
        yield f"labels should beat contexts, in under {MOST_BYTES_PER_TEST} bytes a test"


def main() -> None:
    parts = {"time": compare_time, "instructions": compare_instructions, "labels": compare_labels}
    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # Compiling everything in each run would make any tool look cheap.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(PYTHONPATH=str(PROJECTS), PYTHONHASHSEED="1")
        os.environ["PYTHONPYCACHEPREFIX"] = os.path.join(folder, "bytecode")
        for project in SUITES:
            shutil.copytree(PROJECTS / project, project)
        for release in "3.12", "3.15":  # as an installer does
            subprocess.run([python(release), "-m", "compileall", "-qq", *SUITES], check=True)
        names = [name for name in sys.argv[2:] if name not in SUITES] or list(parts)
        failures = [failure for name in names for failure in parts[name]()]
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
