"""Fails if a session leaves a mark on code that ran during it."""

import dis
import os
import sys

import blockpipe


def swaps(one, other):
    if one:
        kept = one
        one = other
        other = kept
    return one, other


def running_opcodes():
    return [each.opname for each in dis.get_instructions(swaps, adaptive=True)]


def traced_lines():
    lines = []

    def trace(frame, event, _argument):
        if event == "line":
            lines.append(frame.f_lineno - swaps.__code__.co_firstlineno)
        return trace

    sys.settrace(trace)
    swaps(1, 2)
    sys.settrace(None)
    return lines


def fused():
    return [name for name in running_opcodes() if name.count("LOAD_") + name.count("STORE_") > 1]


before = fused()
assert before
for counts in ("calls", "blocks", "covered"):
    with blockpipe.record(os.devnull, counts=counts):
        swaps(1, 2)
    swaps(1, 2)
    assert fused() == before, running_opcodes()
    assert not any("INSTRUMENTED" in name for name in running_opcodes())
    assert not any(map(sys.monitoring.get_tool, range(6)))

with blockpipe.record(os.devnull, counts="blocks"):
    swaps(1, 2)
    assert traced_lines() == [1, 2, 3, 4, 5]
assert traced_lines() == [1, 2, 3, 4, 5]
