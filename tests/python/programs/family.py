"""Programs whose children run `job` seven times in all."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time


def job(number=0):
    return number


def forks():
    for _ in range(7):
        if os.fork() == 0:
            os._exit(job())
        os.wait()


def pool(method):
    """Leaving the block sends the workers SIGTERM."""
    with multiprocessing.get_context(method).Pool(2) as workers:
        workers.map(job, range(7))


def terminated_early():
    """As a pool's worker may be: while its probes are being switched on."""
    parent = os.getpid()
    unsent = [signal.SIGTERM]

    def terminate(event, arguments):
        is_switching = event == "sys.monitoring.register_callback" and arguments[0] is not None
        if is_switching and os.getpid() != parent and unsent:
            os.kill(os.getpid(), unsent.pop())
            time.sleep(0.05)

    sys.addaudithook(terminate)
    if os.fork() == 0:
        signal.pause()
    assert os.waitstatus_to_exitcode(os.wait()[1]) == -signal.SIGTERM
    runs(7)


def moves():
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    subprocess.run([sys.executable, __file__, "runs", "7"], env=os.environ, check=True)


def runs(times):
    for _ in range(int(times)):
        job()


def execs():
    runs(2)
    with open("broken", "wb") as program:
        program.write(b"\0")
    os.chmod("broken", 0o755)
    try:
        os.execv("broken", ["broken"])
    except OSError:
        runs(1)
    os.execvp("python", ["python", __file__, "runs", "4"])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
