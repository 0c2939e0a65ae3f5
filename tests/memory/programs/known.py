"""Allocates known amounts by turns, and prints them as the objects report them."""

import json
import sys

TURNS = 2500
kept = []


def small(size=150):
    for _ in [None] * 400:
        block = bytes(size)
    return 400 * sys.getsizeof(block) + 400 * 8


def large(size=80_000):
    return sys.getsizeof(bytes(size))


def keep(size=20_000):
    for _ in range(4):
        kept.append(bytearray(size))
    return 4 * sys.getsizeof(kept[-1])


totals = dict.fromkeys(["small", "large", "keep"], 0)
for _ in range(TURNS):
    for step in small, large, keep:
        totals[step.__name__] += step()
print(json.dumps(totals))
