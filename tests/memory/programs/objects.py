"""Holds instances in each way that Python stores attributes. A line of input makes it print whether
its heap has changed since the line before."""

import gc
import sys
import tracemalloc


class Plain:
    def __init__(self):
        self.first = self.second = None


class Slotted:
    __slots__ = ("payload",)


class Local:
    pass


class Captured:
    pass


class Touchy:
    def __sizeof__(self):
        raise SystemExit("the walk ran the program's code")


def make_closure():
    hidden = Captured()
    return lambda: hidden


def main():
    mine = Local()
    for _ in sys.stdin:
        has_dictionary = any(type(part) is dict for part in gc.get_referents(plain[0]))
        print("has a dictionary" if has_dictionary else "unchanged", flush=True)
    return mine


[Plain() for _ in range(100)]
plain = [None] * 5000
tracemalloc.start()
for index in range(5000):
    plain[index] = Plain()
plain_bytes = tracemalloc.get_traced_memory()[0]
tracemalloc.stop()
plain[0].second = Slotted()
plain[0].second.payload = b"p" * 5_000_000
closure = make_closure()
touchy = Touchy()
print(plain_bytes, "ready", flush=True)
main()
