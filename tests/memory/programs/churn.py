"""Allocates on several threads, with and without the GIL, and starts and stops tracemalloc, until
the file "stop" exists."""

import json
import lzma
import os
import threading
import time
import tracemalloc


def work():
    while not os.path.exists("stop"):
        rows = [{"n": str(number), "cycle": []} for number in range(500)]
        text = json.dumps(rows).encode()
        assert lzma.decompress(lzma.compress(text, preset=0)) == text
        rows[0]["cycle"].append(rows)
        exec("def made(): return bytes(200_000)\nmade()", {})
        try:
            bytearray(1 << 46)
        except MemoryError:
            continue
        raise SystemExit("an allocation that must fail did not")


def after_tracemalloc(size=1_000_000):
    return bytes(size)


threads = [threading.Thread(target=work) for _ in range(3)]
for thread in threads:
    thread.start()
print("ready", flush=True)
while not os.path.exists("stop"):
    with_tool = os.path.exists("trace")
    if with_tool and not tracemalloc.is_tracing():
        tracemalloc.start()
        print("tracing", flush=True)
    elif not with_tool and tracemalloc.is_tracing():
        traced = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print("traced" if traced > 100_000 else "blind", flush=True)
    elif not with_tool and os.path.exists("allocate"):
        after_tracemalloc()
    time.sleep(0.002)
for thread in threads:
    thread.join()
print("survived")
