"""Prints each tool's cost as a ratio to plain Python, and fails if one of ours is past its ceiling.

Instructions are those of all threads, less a run of no rounds. Under valgrind the sampling interval
is stretched as much as the program is. CPU time is the best of several interleaved runs.
"""

import os
import re
import subprocess
import sys
import tempfile
from statistics import geometric_mean

WORKLOADS = os.path.join(os.path.dirname(__file__), "workloads.py")
PROGRAMS = ["calls", "loops", "mix"]
CEILINGS = {"detached": 1.01, "calls": 1.20, "blocks": 1.8}
PEERS = ["cProfile", "coverage.py", "py-spy"]
LEAST_LEAD_OVER_COVERAGE = 2.0
COUNTED_ROUNDS, TIMED_ROUNDS, TIMINGS = 10, 80, 3
INTERVAL, VALGRIND_SLOWDOWN = 0.001, 40

type Ratios = dict[str, list[float]]


def find_number(pattern: str, command: list[str]) -> float:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    found = re.search(pattern, result.stdout)
    # py-spy's status may be 1 merely because the program had ended.
    if not found or (result.returncode != 0 and command[0] != "py-spy"):
        sys.exit(f"{' '.join(command)} failed:\n{result.stdout}")
    return float(found[1].replace(",", ""))


def workload(tool: str, program: str, rounds: int, interval: float) -> list[str]:
    return [sys.executable, WORKLOADS, tool, program, str(rounds), str(interval)]


def count_instructions(tool: str) -> list[float]:
    def count(program: str, rounds: int) -> float:
        valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--fair-sched=yes"]
        command = workload(tool, program, rounds, INTERVAL * VALGRIND_SLOWDOWN)
        output = f"--cachegrind-out-file={os.devnull}"
        return find_number(r"I\s+refs:\s+([\d,]+)", [*valgrind, output, *command])

    start_up = count(PROGRAMS[0], 0)
    return [count(program, COUNTED_ROUNDS) - start_up for program in PROGRAMS]


def time_once(tool: str, program: str) -> float:
    command = workload(tool, program, TIMED_ROUNDS, INTERVAL)
    with tempfile.NamedTemporaryFile() as output:
        if tool == "py-spy":
            command = ["py-spy", "record", "-r", "1000", "-o", output.name, "--", *command]
        return find_number(r"seconds ([\d.e-]+)", command)


def time_all(tools: list[str]) -> Ratios:
    best = {tool: [float("inf")] * len(PROGRAMS) for tool in tools}
    for _ in range(TIMINGS):
        for index, program in enumerate(PROGRAMS):
            for tool in tools:
                best[tool][index] = min(best[tool][index], time_once(tool, program))
    return best


def to_plain(costs: Ratios) -> Ratios:
    plain = costs.pop("plain")
    return {
        tool: [cost / base for cost, base in zip(each, plain, strict=True)]
        for tool, each in costs.items()
    }


def describe(ratios: list[float] | None) -> str:
    if not ratios:
        return "in another process".ljust(28)
    return f"{geometric_mean(ratios):5.3f} ({' '.join(f'{each:.2f}' for each in ratios)})".ljust(28)


def find_failures(instructions: Ratios) -> list[str]:
    means = {tool: geometric_mean(ratios) for tool, ratios in instructions.items()}
    failures = [
        f"{tool} costs {means[tool]:.3f}, past its ceiling of {ceiling}"
        for tool, ceiling in CEILINGS.items()
        if means[tool] > ceiling
    ]
    if "coverage.py" in means:
        lead = means["coverage.py"] / means["blocks"]
        print(f"blocks is {lead:.2f} times as fast as coverage.py's C tracer")
        if lead < LEAST_LEAD_OVER_COVERAGE:
            failures.append(f"that lead should be at least {LEAST_LEAD_OVER_COVERAGE}")
    return failures


def main() -> None:
    tools = ["plain", *CEILINGS, *(PEERS if "--peers" in sys.argv else [])]
    seconds = to_plain(time_all(tools))  # first, which also fills the bytecode caches
    instructions = to_plain({tool: count_instructions(tool) for tool in tools if tool != "py-spy"})
    print(f"\nPython {sys.version.split()[0]}: geometric mean ({' '.join(PROGRAMS)})")
    print(f"{'':18}{'instructions':28}CPU time")
    for tool in seconds:
        print(f"{tool:18}{describe(instructions.get(tool))}{describe(seconds[tool])}".rstrip())
    sys.exit("\n".join(find_failures(instructions)) or None)


if __name__ == "__main__":
    main()
