"""Programs whose time goes to known places. Each writes samples.nettrace."""

import asyncio
import ctypes
import struct
import sys
import threading
import time

import blockpipe


def spin(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        pass


def computes():
    spin(0.3)


def sleeps(finished):
    finished.wait()


def threads():
    finished = threading.Event()
    sleeper = threading.Thread(target=sleeps, args=[finished], name="the sleeper")
    worker = threading.Thread(target=computes, name="the worker")
    sleeper.start()
    worker.start()
    worker.join()
    finished.set()


def long_operator(exponent):
    power = 7**exponent
    return innocent(power)


def innocent(value):
    return value


def long_call():
    ctypes.PyDLL(None).usleep(200_000)  # keeps the GIL


def holding_the_gil():
    long_operator(1_000_000)
    innocent(long_call())


async def busy_task():
    await asyncio.sleep(0)
    spin(0.2)


def tasks():
    asyncio.run(busy_task())


def left_leaf():
    return 1


def right_leaf():
    return 2


def left():
    return left_leaf()


def right():
    return right_leaf()


def rapid_calls():
    deadline = time.monotonic() + 0.5
    while time.monotonic() < deadline:
        left(), right(), left(), right()


def crowd():
    """More frames than can wait for the GIL, in one look at the threads."""
    deep, finished = threading.Barrier(301), threading.Event()

    def descend(depth):
        if depth:
            return descend(depth - 1)
        deep.wait()
        return finished.wait()

    for _ in range(300):
        threading.Thread(target=descend, args=[900], daemon=True).start()
    deep.wait()
    with blockpipe.record("samples.nettrace", counts="none", interval=0.05):
        used = time.process_time()
        while time.process_time() < used + 0.1:  # only the sampler takes any
            ctypes.PyDLL(None).usleep(300_000)  # keeps the GIL
    sys.exit()


def slow_request():
    spin(0.3)


def frames():
    for number in range(6):
        blockpipe.frame_begin(f"request {number}")
        if number == 4:
            slow_request()
        blockpipe.frame_end()


def forbid_process_vm_readv():
    """As a container's seccomp profile may: the call fails with EPERM on every thread to come."""
    number = {"x86_64": 310, "aarch64": 270}[__import__("platform").machine()]
    rules = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(38, 1, 0, 0, 0) == 0
    assert prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code)), 0, 0) == 0


if "sandboxed" in sys.argv:
    forbid_process_vm_readv()
if sys.argv[1] == "crowd":
    crowd()
with blockpipe.record("samples.nettrace", counts="none"):
    globals()[sys.argv[1]]()
