"""The situations in which block counts cannot be vouched for."""

import contextlib
import sys

import blockpipe


def joins(flag):
    if flag:
        flag = abs(flag)
    flag += 1
    return flag * flag + flag


def record():
    return blockpipe.record("blocks.nettrace", counts="blocks")


def all_tools_taken():
    for tool in range(6):
        sys.monitoring.use_tool_id(tool, "another")
    with record():
        joins(1)


def inside_a_callback():
    recording = record()
    sys.monitoring.use_tool_id(0, "debugger")
    sys.monitoring.register_callback(0, sys.monitoring.events.CALL, lambda *_: recording.stop())
    sys.monitoring.set_local_events(0, joins.__code__, sys.monitoring.events.CALL)
    joins(1)


def greenlets():
    sys.modules["greenlet"] = type(sys)("greenlet")
    with record():
        joins(1)


def a_jump():
    def trace(frame, event, _argument):
        if event == "line" and frame.f_lineno == joins.__code__.co_firstlineno + 2:
            frame.f_lineno += 2
        return trace

    with record():
        sys.settrace(trace)
        assert joins(-3) == 6
        sys.settrace(None)


def unwind_through(destructor):
    """The operand is dropped after the division has raised, and before `joins` is left."""
    global joins
    operand = type("Operand", (), {"__del__": lambda _: destructor()})

    def joins(flag):
        if flag:
            flag = [operand(), flag / 0]
        flag += 1
        return flag * flag + flag

    with contextlib.suppress(ZeroDivisionError):
        joins(1)


def starting_while_unwinding():
    unwind_through(record)


def stopping_while_unwinding():
    unwind_through(record().stop)


globals()[sys.argv[1]]()
