"""Programs whose time goes to known places. Each writes samples.nettrace."""

import asyncio
import ctypes
import functools
import gc
import hashlib
import os
import re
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


def slow_request():
    spin(0.3)


def frames():
    for number in range(6):
        blockpipe.frame_begin(f"request {number}")
        if number == 4:
            slow_request()
        blockpipe.frame_end()


def short_threads():
    """Each lives until a few looks were taken at it, and the next one is given its ident."""

    def wait_for_looks():
        used = time.process_time()
        while time.process_time() < used + 0.002:  # only the sampler takes much
            time.sleep(0.01)

    class Worker(threading.Thread):
        def run(self):
            vars(self)  # which moves the attributes into a dictionary
            wait_for_looks()

    for number in range(4):
        kind = Worker if number % 2 else threading.Thread
        thread = kind(target=wait_for_looks, name=f"w\u00f6rker {number}")
        thread.start()
        thread.join()
    gc.collect()  # its pause belongs to no thread, and must not add one


def renamed_thread():
    def run():
        spin(0.05)
        threading.current_thread().name = "second name"
        spin(0.5)

    thread = threading.Thread(target=run, name="first name")
    thread.start()
    thread.join()


def nested(depth):
    if depth:
        yield from nested(depth - 1)
    yield depth


def recurse(depth):
    return recurse(depth - 1) if depth else 0


def flickering():
    deadline = time.monotonic() + 1
    while time.monotonic() < deadline:
        max(nested(20)), min(n for n in range(300)), recurse(400)


def derives_key():
    hashlib.pbkdf2_hmac("sha256", b"word", b"salt", iterations=600_000)  # releases the GIL


def naps():
    time.sleep(0.3)


def running_or_blocked():
    started = time.thread_time()
    derives_key()
    print(round((time.thread_time() - started) * 1e9))
    naps()
    long_call()


def native_calls():
    backtracking = re.compile(r"(x+x+)+y")
    try:
        raise KeyError
    except KeyError:
        for _ in range(1):
            backtracking.match("x" * 23)
    time.sleep(*[0.05])
    set(range(2_000_000))
    functools.partial(time.sleep, 0.05)()


def forbid_process_vm_writev():
    """As a container's seccomp profile may: the call ends the process, on every thread to come."""
    number = {"x86_64": 311, "aarch64": 271}[__import__("platform").machine()]
    rules = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (6, 0, 0, 0x80000000), (6, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(38, 1, 0, 0, 0) == 0
    assert prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code)), 0, 0) == 0


def hide_own_memory():
    """As a change of user does: /proc/self/mem then belongs to root."""
    os.chmod(".", 0o777)
    if os.geteuid() == 0:
        os.setuid(65534)
    assert ctypes.CDLL(None).prctl(4, 0, 0, 0, 0) == 0
    assert not os.access("/proc/self/mem", os.R_OK)


if "hidden" in sys.argv:
    from blockpipe import _hooks  # noqa: F401 - while the package can still be read

    hide_own_memory()
if "sandboxed" in sys.argv:
    forbid_process_vm_writev()
with blockpipe.record("samples.nettrace", counts="none"):
    globals()[sys.argv[1]]()
