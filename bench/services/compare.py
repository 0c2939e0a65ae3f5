"""compare.py [ROUNDS]: requests a second with each profiler attached, as a ratio to none.

A machine's speed drifts by more than the cost that is to be shown. So wrk never stops, and each
short slice of time with a profiler lies between two without. The table has the median of those
ratios with its 95% confidence interval, and the share of a core that the profiler took: its own
process, and its threads inside the server.
"""

import contextlib
import glob
import json
import math
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

HERE = os.path.dirname(os.path.abspath(__file__))
SERVERS = {
    "uvicorn": f"uvicorn --port 0 --lifespan off --no-access-log --app-dir {HERE} app:asgi",
    "gunicorn": f"gunicorn --bind 127.0.0.1:0 --pythonpath {HERE} app:wsgi",
}
OURS = "blockpipe collect -p {pid} -o {output} --interval "
THEIRS = "py-spy record -p {pid} -o {output} --format raw --idle --rate "
PROFILERS = {
    "Blockpipe, 100 Hz": OURS + "10ms --counts none",
    "py-spy --nonblocking, 100 Hz": THEIRS + "100 --nonblocking",
    "Blockpipe, 1 kHz": OURS + "1ms --counts none",
    "py-spy --nonblocking, 1 kHz": THEIRS + "1000 --nonblocking",
    "Blockpipe, 1 kHz and calls": OURS + "1ms",
}
# The smallest cost needs the most slices.
ROUND = [*PROFILERS, *["Blockpipe, 100 Hz"] * 7]
SLICE_SECONDS, SETTLING_SECONDS = 0.15, 0.04
LEAST_AT_100_HZ = 0.98
MOST_SHARE_IN_A_CROWD = 0.25


@dataclass
class Server:
    pid: int  # of the process that handles requests
    tally: Path
    output: str


@dataclass
class Figures:
    ratios: list[float] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)

    def ratio(self) -> float:
        return statistics.median(self.ratios)

    def __str__(self) -> str:
        ordered = sorted(self.ratios)
        outside = max(0, math.floor(len(ordered) / 2 - 0.98 * math.sqrt(len(ordered))))
        interval = f"{ordered[outside]:.3f} to {ordered[-1 - outside]:.3f}"
        return f"{self.ratio():.3f} ({interval})  {statistics.median(self.shares):.1%}"


def wait_for(path: str, pattern: str, process: subprocess.Popen[bytes]) -> re.Match[str]:
    while True:
        has_ended = process.poll() is not None
        with open(path) as log:
            text = log.read()
        if found := re.search(pattern, text):
            return found
        if has_ended:
            sys.exit(f"{process.args!r} failed:\n{text}")
        time.sleep(0.005)


@contextlib.contextmanager
def running(command: list[str], log: str, **variables: str) -> Iterator[subprocess.Popen[bytes]]:
    with open(log, "w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, env=os.environ | variables)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()


@contextlib.contextmanager
def serving(name: str, crowd: str = "") -> Iterator[Server]:
    """Starts the server, and keeps it under load."""
    command = ["blockpipe", "run", "--", *SERVERS[name].split()]
    with tempfile.TemporaryDirectory() as folder:
        log, tally = folder + "/server.log", Path(folder, "tally")
        tally.write_bytes(bytes(8))
        places = {"HOME": folder, "XDG_RUNTIME_DIR": folder, "TALLY": str(tally)}
        with running(command, log, CROWD=crowd, **places) as process:
            pid = wait_for(log, r"(?:server process \[|worker with pid: )(\d+)", process)[1]
            url = wait_for(log, r"http://127\.0\.0\.1:\d+", process)[0]
            load = ["wrk", "--threads=1", "--connections=8", "--duration=1h", url]
            with running(load, folder + "/wrk.log"):
                server = Server(int(pid), tally, folder + "/profile")
                if not any(requests_a_second(server, 1) for _ in range(30)):
                    sys.exit(f"{name} does not answer:\n{Path(log).read_text()}")
                yield server


def requests_a_second(server: Server, seconds: float = SLICE_SECONDS) -> float:
    def served() -> int:
        return int.from_bytes(server.tally.read_bytes(), sys.byteorder)

    before, started = served(), time.monotonic()
    time.sleep(seconds)
    return (served() - before) / (time.monotonic() - started)


def cpu_seconds(pid: int, name_start: str = "") -> float:
    total = 0
    for thread in glob.glob(f"/proc/{pid}/task/*"):
        with contextlib.suppress(OSError), open(thread + "/comm") as name:
            if name.read().startswith(name_start):
                with open(thread + "/schedstat") as times:
                    total += int(times.read().split()[0])
    return total / 1e9


def profiled(server: Server, profiler: str, seconds: float = SLICE_SECONDS) -> tuple[float, float]:
    """Gives the requests a second, and the profiler's share of a core."""
    command = PROFILERS[profiler].format(pid=server.pid, output=server.output).split()
    with running(command, server.output + ".log") as process:
        wait_for(server.output + ".log", "Recording|Sampling", process)
        time.sleep(SETTLING_SECONDS)

        def used() -> float:
            return cpu_seconds(process.pid) + cpu_seconds(server.pid, "blockpipe")

        before, started = used(), time.monotonic()
        rate = requests_a_second(server, seconds)
        return rate, (used() - before) / (time.monotonic() - started)


def compare(name: str, rounds: int) -> list[str]:
    figures = {profiler: Figures() for profiler in PROFILERS}
    with serving(name) as server:
        plain = [requests_a_second(server)]
        for profiler in ROUND * rounds:
            rate, share = profiled(server, profiler)
            time.sleep(SETTLING_SECONDS)
            plain.append(requests_a_second(server))
            figures[profiler].ratios.append(rate / statistics.mean(plain[-2:]))
            figures[profiler].shares.append(share)
    title = f"{name}, {statistics.median(plain):.0f} requests/s"
    print(f"\n{title:32}{'requests':24}share of a core")
    for profiler, each in figures.items():
        print(f"{profiler:32}{each}", flush=True)
    failures = []
    if figures["Blockpipe, 100 Hz"].ratio() < LEAST_AT_100_HZ:
        failures.append(f"{name}: 100 Hz costs more than {1 - LEAST_AT_100_HZ:.0%}")
    if figures["Blockpipe, 1 kHz"].ratio() < figures["py-spy --nonblocking, 1 kHz"].ratio():
        failures.append(f"{name}: 1 kHz costs more than py-spy's")
    return failures


def in_a_crowd(crowd: str, title: str) -> list[str]:
    with serving("uvicorn", crowd) as server:
        before = requests_a_second(server, 2)
        rate, share = profiled(server, "Blockpipe, 1 kHz", 4)
        ratio = 2 * rate / (before + requests_a_second(server, 2))
        report = json.loads(
            subprocess.check_output(["blockpipe", "report", server.output, "--json"])
        )
    print(f"{title:32}{ratio:<24.3f}{share:.1%}, {report['lost_events']} lost")
    is_within = report["lost_events"] == 0 and share <= MOST_SHARE_IN_A_CROWD
    return [] if is_within else [f"{title}: samples were lost, or took too much"]


def main() -> None:
    rounds = int(sys.argv[1]) if sys.argv[1:] else 12
    failures = [failure for name in SERVERS for failure in compare(name, rounds)]
    print("\nuvicorn with Blockpipe, 1 kHz")
    failures += in_a_crowd("tasks", "10,000 idle tasks")
    failures += in_a_crowd("threads", "1,000 idle threads")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
