"""Calls `task` 5 times itself, and 100 times in a child that it starts in the way named."""

import multiprocessing
import os
import sys


def task(number):
    return 1 if number % 4 else 0


def child():
    for number in range(100):
        task(number)


if __name__ == "__main__":
    for number in range(3):
        task(number)
    if sys.argv[1] == "os.fork":
        pid = os.fork()
        if pid == 0:
            child()
            os._exit(0)
        os.waitpid(pid, 0)
    else:
        process = multiprocessing.get_context(sys.argv[1]).Process(target=child)
        process.start()
        process.join()
        pid = process.pid
    for number in range(2):
        task(number)
    print(f'{{"parent": {os.getpid()}, "child": {pid}}}')
