"""compare.py [ROUNDS]: requests a second with each profiler attached, as a ratio to none.

Each short run with a profiler lies between two without, and the table has the median of the rounds
with its quartiles. Requests a second are noisy, so the table also has the share of a core that the
profiler took: its own process, and its threads inside the server.
"""

import contextlib
import glob
import json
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
    "py-spy, 1 kHz": THEIRS + "1000",
    "Blockpipe, 1 kHz and calls": OURS + "1ms",
}
LEAST_AT_100_HZ = 0.98
MOST_SHARE_IN_A_CROWD = 0.25


@dataclass
class Server:
    pid: int  # of the process that handles requests
    url: str
    output: str


@dataclass
class Figures:
    ratios: list[float] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)

    def quartiles(self) -> list[float]:
        return statistics.quantiles(self.ratios, n=4, method="inclusive")


def wait_for(path: str, pattern: str, process: subprocess.Popen[bytes]) -> re.Match[str]:
    while True:
        has_ended = process.poll() is not None
        with open(path) as log:
            text = log.read()
        if found := re.search(pattern, text):
            return found
        if has_ended:
            sys.exit(f"{process.args!r} failed:\n{text}")
        time.sleep(0.02)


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
    command = ["blockpipe", "run", "--", *SERVERS[name].split()]
    with tempfile.TemporaryDirectory() as folder:
        log = folder + "/server.log"
        with running(command, log, CROWD=crowd, HOME=folder, XDG_RUNTIME_DIR=folder) as process:
            pid = wait_for(log, r"(?:server process \[|worker with pid: )(\d+)", process)[1]
            url = wait_for(log, r"http://127\.0\.0\.1:\d+", process)[0]
            server = Server(int(pid), url, folder + "/profile")
            requests_a_second(server)
            yield server


def requests_a_second(server: Server, seconds: int = 1) -> float:
    command = ["wrk", "--threads=1", "--connections=8", f"--duration={seconds}s", server.url]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(said.partition("Requests/sec:")[2].split()[0])


def cpu_seconds(pid: int, name_start: str = "") -> float:
    total = 0
    for thread in glob.glob(f"/proc/{pid}/task/*"):
        with contextlib.suppress(OSError), open(thread + "/comm") as name:
            if name.read().startswith(name_start):
                with open(thread + "/schedstat") as times:
                    total += int(times.read().split()[0])
    return total / 1e9


def profiled(server: Server, profiler: str, seconds: int = 1) -> tuple[float, float]:
    """Gives the requests a second, and the profiler's share of a core."""
    command = PROFILERS[profiler].format(pid=server.pid, output=server.output).split()
    with running(command, server.output + ".log") as process:
        wait_for(server.output + ".log", "Recording|Sampling", process)

        def used() -> float:
            return cpu_seconds(process.pid) + cpu_seconds(server.pid, "blockpipe")

        before, started = used(), time.monotonic()
        rate = requests_a_second(server, seconds)
        return rate, (used() - before) / (time.monotonic() - started)


def compare(name: str, rounds: int) -> list[str]:
    figures = {profiler: Figures() for profiler in PROFILERS}
    with serving(name) as server:
        before = requests_a_second(server)
        for profiler in list(PROFILERS) * rounds:
            rate, share = profiled(server, profiler)
            after = requests_a_second(server)
            figures[profiler].ratios.append(2 * rate / (before + after))
            figures[profiler].shares.append(share)
            before = after
    print(f"\n{f'{name}, {before:.0f} requests/s':32}{'requests':24}share of a core")
    for profiler, each in figures.items():
        low, median, high = each.quartiles()
        share = statistics.median(each.shares)
        print(f"{profiler:32}{median:.3f} ({low:.2f} to {high:.2f})    {share:.1%}")
    failures = []
    if figures["Blockpipe, 100 Hz"].quartiles()[2] < LEAST_AT_100_HZ:
        failures.append(f"{name}: 100 Hz costs more than {1 - LEAST_AT_100_HZ:.0%}")
    if (
        figures["Blockpipe, 1 kHz"].quartiles()[2]
        < figures["py-spy --nonblocking, 1 kHz"].quartiles()[0]
    ):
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
    rounds = int(sys.argv[1]) if sys.argv[1:] else 7
    failures = [failure for name in SERVERS for failure in compare(name, rounds)]
    print("\nuvicorn with Blockpipe, 1 kHz")
    failures += in_a_crowd("tasks", "10,000 idle tasks")
    failures += in_a_crowd("threads", "1,000 idle threads")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
