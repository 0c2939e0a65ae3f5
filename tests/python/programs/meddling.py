"""meddling.py HOW: covers subject.py's work, into HOW.nettrace, while something else
changes the same code."""

import sys

import blockpipe
import subject

monitoring = sys.monitoring
EVENTS = ("PY_START", "LINE", "INSTRUCTION", "BRANCH", "JUMP")


def trace(frame, event, argument):
    frame.f_trace_opcodes = True
    return trace


def start_tracer():
    sys._getframe().f_trace_opcodes = True
    sys.settrace(trace)


def start_tools():
    for tool in 0, 1:
        monitoring.use_tool_id(tool, "other")
        for name in EVENTS:
            event = getattr(monitoring.events, name)
            monitoring.register_callback(tool, event, lambda *_: monitoring.DISABLE)
        monitoring.set_events(tool, sum(getattr(monitoring.events, name) for name in EVENTS))


def come_and_go():
    start_tracer()
    subject.pick(0, [], "")
    sys.settrace(None)


def warm_up():
    for _ in range(10):
        subject.work(2000)


def nothing():
    pass


BEFORE_AND_DURING = {
    "alone": (nothing, nothing),
    "warm": (warm_up, nothing),
    "tracer-first": (start_tracer, nothing),
    "tracer-later": (nothing, start_tracer),
    "tracer-gone": (nothing, come_and_go),
    "tools-first": (start_tools, nothing),
    "tools-later": (nothing, start_tools),
    "restart": (monitoring.restart_events, monitoring.restart_events),
}

how = sys.argv[1]
before, during = BEFORE_AND_DURING[how]
before()
with blockpipe.record(f"{how}.nettrace", counts="covered"):
    during()
    subject.work(4)
    assert subject.pick.__code__.co_code == subject.twin().co_code
