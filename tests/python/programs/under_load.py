"""Works on three threads, and fails if a result ever changes. For each line of input it reports
what it holds, once no session is left."""

import ctypes
import gc
import os
import sys
import threading
import time

import constructs


class HeapFacts(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in "a b c d mapped e f used g h".split()]


def result():
    scope = {}
    exec("def fresh(n):\n return sum(k for k in range(n) if k % 3)", scope)
    constructs.exceptions(8)
    constructs.generators()
    constructs.coroutines()
    return constructs.loops(20), scope["fresh"](50)


def work():
    global rounds
    while True:
        with working:
            if result() != EXPECTED:
                os._exit(9)
            rounds += 1
        time.sleep(0.002)


def report():
    while any(map(sys.monitoring.get_tool, range(6))):
        time.sleep(0.01)
    for _ in range(3):
        working.acquire()
    gc.collect()
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    facts = heap_facts()
    files = len(os.listdir("/proc/self/fd"))
    print(
        f'{{"rounds": {rounds}, "heap": {facts.used + facts.mapped}, "files": {files},'
        f' "objects": {sys.getallocatedblocks()}}}',
        file=sys.stderr,
    )
    working.release(3)


heap_facts = ctypes.CDLL(None).mallinfo2
heap_facts.restype = HeapFacts
EXPECTED = result()
rounds = 0
working = threading.Semaphore(3)
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
print("ready")
for line in sys.stdin:
    report()
    print(line.strip(), result())
