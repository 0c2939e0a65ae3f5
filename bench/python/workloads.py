"""workloads.py TOOL PROGRAM ROUNDS INTERVAL: runs a program under a tool, and prints the CPU
seconds that all its threads took meanwhile."""

import json
import os
import re
import sys
import time
from collections.abc import Callable


def fib(number: int) -> int:
    return number if number < 2 else fib(number - 1) + fib(number - 2)


def calls() -> int:
    return fib(19)


def loops() -> int:
    """A sieve, and a product of matrices."""
    sieve = [True] * 6000
    for number in range(2, len(sieve)):
        if sieve[number]:
            for multiple in range(number * number, len(sieve), number):
                sieve[multiple] = False
    size, total = 20, 0.0
    matrix = [[row * 0.5 + column for column in range(size)] for row in range(size)]
    for row in range(size):
        for column in range(size):
            for step in range(size):
                total += matrix[row][step] * matrix[step][column]
    return sum(sieve) + int(total)


WORD = re.compile(r"[a-z]+")


def count_words(text: str, counts: dict[str, int]) -> None:
    for word in WORD.findall(text):
        counts[word] = counts.get(word, 0) + 1


def mix() -> int:
    """json, re and dictionaries, as in a web service."""
    counts: dict[str, int] = {}
    for number in range(150):
        request = {"id": number, "tags": ["red", "green"], "text": f"order {number} of many items"}
        reply = json.loads(json.dumps(request))
        count_words(reply["text"], counts)
        reply["tags"] = sorted(tag.upper() for tag in reply["tags"] if tag)
    return len(counts)


def switch_on(tool: str, interval: float) -> Callable[[], object]:
    """Gives what switches it off."""
    if tool in ("detached", "calls", "blocks"):
        import blockpipe

        recording = blockpipe.record(
            os.devnull, counts="calls" if tool == "calls" else "blocks", interval=interval
        )
        if tool == "detached":
            calls(), loops(), mix()
            recording.stop()
        return recording.stop
    if tool == "cProfile":
        import cProfile

        profile = cProfile.Profile()
        profile.enable()
        return profile.disable
    if tool == "coverage.py":
        import coverage
        import coverage.tracer  # fails where the C tracer is missing

        os.environ["COVERAGE_CORE"] = "ctrace"
        measuring = coverage.Coverage(data_file=None, cover_pylib=True, branch=True)
        measuring.start()
        return measuring.stop
    return int


def main(tool: str, program: str, rounds: str, interval: str) -> None:
    switch_off = switch_on(tool, float(interval))
    run = {"calls": calls, "loops": loops, "mix": mix}[program]
    started = time.process_time()
    for _ in range(int(rounds)):
        run()
    os.write(1, f"seconds {time.process_time() - started}\n".encode())  # in one piece
    switch_off()


if __name__ == "__main__":
    main(*sys.argv[1:])
