"""Has `work` described before it ever ran, or by the sampler once it is hot or traced."""

import sys
import time

import blockpipe


def work(count):
    total = 0
    for number in range(count):
        try:
            total += number if number % 3 else len(str(number))
        except ValueError:
            pass
    return total


def tracer(frame, _event, _argument):
    frame.f_trace_opcodes = True
    return tracer


way = sys.argv[1]
if way == "traced":
    sys._getframe().f_trace_opcodes = True
    sys.settrace(tracer)
if way != "fresh":
    work(20_000)
with blockpipe.record("code.nettrace", counts="calls" if way == "fresh" else "none"):
    deadline = time.thread_time() + 0.1
    while time.thread_time() < deadline:
        work(5000)
