"""Programs that print "ready" and then wait in some way, until their input ends."""

import asyncio
import ctypes
import re
import sys
import threading
import time


def ready():
    print("ready", flush=True)


def warm_up():
    pass


def check_address():
    ready()
    re.fullmatch(r"(\w+\.?)+@", "x" * 60)  # takes for ever


def backtracks():
    warm_up()
    check_address()


def backtracks_beside_a_task():
    async def listener():
        await asyncio.Event().wait()

    async def main():
        task = asyncio.create_task(listener(), name="the listener")
        await asyncio.sleep(0)
        check_address()
        await task

    asyncio.run(main())


def hangs_for_a_while():
    ready()
    ctypes.PyDLL(None).getchar()  # keeps the GIL
    print("going on", flush=True)
    input()
    warm_up()


def sleeps():
    ready()
    started = time.monotonic()
    time.sleep(2)
    print(time.monotonic() - started >= 2, flush=True)
    sys.stdin.read()


def reads():
    ready()
    print(len(sys.stdin.read()))


def joins():
    thread = threading.Thread(target=reads)
    thread.start()
    thread.join()


def deadlocks():
    ready()
    threading.Event().wait()


globals()[sys.argv[1]]()
