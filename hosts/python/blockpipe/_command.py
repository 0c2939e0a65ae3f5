"""The `blockpipe` command of a wheel, which becomes the program that lies in the package."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these two, and exec would pass that on.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "blockpipe")
    os.execv(program, ["blockpipe", *sys.argv[1:]])
