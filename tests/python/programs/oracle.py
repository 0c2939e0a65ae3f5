"""oracle.py HOW WORKLOAD: runs WORKLOAD.run(begin, end), and measures between those two calls.

HOW is `trace`, which counts every instruction into oracle.json; `record`, which has Blockpipe
write blocks.nettrace; or `both` at once. Tracing knows nothing of blocks.
"""

import dis
import gc
import importlib
import itertools
import json
import os
import sys

import blockpipe

TOOL = 0
EVENTS = sys.monitoring.events
LEAVERS = ("JUMP", "RETURN", "RAISE", "RERAISE")

how, workload = sys.argv[1], importlib.import_module(sys.argv[2])
seen = {}
in_flight = []
recording = None


def count(code, offset):
    counts = seen.setdefault(id(code), (code, {}))[1]
    counts[offset] = counts.get(offset, 0) + 1


def count_start(code, _offset):
    count(code, 0)


def note_frames():
    frame = sys._getframe()
    while frame := frame.f_back:
        in_flight.append(id(frame.f_code))


def begin():
    global recording
    note_frames()
    if how != "trace":
        recording = blockpipe.record("blocks.nettrace", counts="blocks")
    if how != "record":
        # RESUME is the one instruction that is not traced; these two events stand for it.
        sys.monitoring.set_events(TOOL, EVENTS.INSTRUCTION | EVENTS.PY_START | EVENTS.PY_RESUME)


def end():
    sys.monitoring.set_events(TOOL, 0)
    note_frames()
    if recording:
        recording.stop()


def marks_an_edge(before, each):
    return each.opname in ("NOT_TAKEN", "END_FOR") or (
        before.opname == "END_FOR" and sys.version_info >= (3, 13)
    )


def describe(code, counts):
    """For each instruction: its offset, its count, and whether the one before can run into it."""
    instructions = list(dis.get_instructions(code))
    start = next(each.offset for each in instructions if (each.opname, each.arg) == ("RESUME", 0))
    return {
        "file": os.path.basename(code.co_filename),
        "name": code.co_qualname,
        "line": code.co_firstlineno,
        "in_flight": in_flight.count(id(code)),
        "counts": [[0, counts.get(0, 0), 0]]
        + [
            [each.offset, counts.get(each.offset, 0), int(not before.opname.startswith(LEAVERS))]
            for before, each in itertools.pairwise(instructions)
            if each.offset > start and not marks_an_edge(before, each)
        ],
    }


sys.monitoring.use_tool_id(TOOL, "oracle")
sys.monitoring.register_callback(TOOL, EVENTS.INSTRUCTION, count)
sys.monitoring.register_callback(TOOL, EVENTS.PY_START, count_start)
sys.monitoring.register_callback(TOOL, EVENTS.PY_RESUME, count)
gc.disable()
workload.run(begin, end)
if how != "record":
    traced = [describe(*pair) for pair in seen.values() if pair[0].co_filename != __file__]
    with open("oracle.json", "w") as file:
        json.dump(traced, file)
