"""Runs each line of its input, and says when it has."""

import os  # noqa: F401 - for the lines
import sys


def fib(number):
    return number if number < 2 else fib(number - 1) + fib(number - 2)


def idle():
    return "never"


print("ready")
for line in sys.stdin:
    exec(line)
    print("done")
