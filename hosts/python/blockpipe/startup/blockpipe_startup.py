"""Starts the copy of blockpipe that this folder is in, without adding to the program's sys.path."""

import os
import sys


def start() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    path = [entry for entry in sys.path if entry != folder]
    sys.path[:] = [os.path.dirname(os.path.dirname(folder))]
    try:
        import blockpipe
    except ImportError:
        return  # another Python, which the program started
    finally:
        sys.path[:] = path
    try:
        blockpipe.start()
    except OSError as error:
        sys.stderr.write(str(error) + "\n")
