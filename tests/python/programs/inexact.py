"""The situations in which block counts cannot be vouched for."""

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


globals()[sys.argv[1]]()
