"""Programs whose tasks wait in known places. Each writes awaits.nettrace, and prints as JSON how
many nanoseconds its own clock gave to each function."""

import asyncio
import collections
import json
import sys
import threading
import time

import blockpipe
from blockpipe.middleware import ASGIMiddleware

clock = collections.Counter()


async def timed(name, awaitable):
    started = time.monotonic_ns()
    await awaitable
    clock[name] += time.monotonic_ns() - started


def spin(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        pass


async def query():
    await asyncio.sleep(0.15)


async def rows():
    for _ in range(3):
        await asyncio.sleep(0.1)
        yield 1


async def stream():
    async for _ in rows():
        pass


class Connection:
    def __await__(self):
        yield from self.connect().__await__()

    async def connect(self):
        await asyncio.sleep(0.3)


async def chains():
    async def queries():
        await timed("query", query())
        await timed("query", query())

    await asyncio.gather(
        asyncio.create_task(queries(), name="the querier"),
        asyncio.create_task(timed("rows", stream()), name="the reader"),
        timed("Connection.connect", Connection()),
    )


async def named_computation():
    async def compute():
        spin(0.1)

    await asyncio.create_task(compute(), name="the cruncher")


async def two_loops():
    thread = threading.Thread(target=asyncio.run, args=[timed("rows", stream())], name="other loop")
    thread.start()
    await timed("query", query())
    await timed("query", query())
    thread.join()


async def slow_backend():
    await asyncio.sleep(0.6)


def heavy_page():
    spin(0.01)


async def interleaved():
    """The slow request only waits, while many others compute on the same thread."""

    async def app(scope, _receive, _send):
        if scope["path"] == "/slow":
            await slow_backend()
        else:
            await asyncio.sleep(0)
            heavy_page()

    def request(path):
        scope = {"type": "http", "method": "GET", "path": path}
        return asyncio.create_task(ASGIMiddleware(app)(scope, None, None))

    slow = request("/slow")
    for _ in range(10):
        await request("/heavy")
    await slow


async def parked(event):
    await event.wait()


def blocked(event):
    event.wait()


async def crowd():
    tasks_may_end, threads_may_end = asyncio.Event(), threading.Event()
    tasks = [asyncio.create_task(parked(tasks_may_end)) for _ in range(10_000)]
    for _ in range(1000):
        threading.Thread(target=blocked, args=[threads_may_end]).start()
    await asyncio.sleep(0)
    with blockpipe.record("awaits.nettrace", counts="none"):
        for _ in range(150):
            await asyncio.sleep(0.01)
    tasks_may_end.set()
    threads_may_end.set()
    await asyncio.gather(*tasks)


if sys.argv[1] != "crowd":
    blockpipe.record("awaits.nettrace", counts="none")
asyncio.run(globals()[sys.argv[1]]())
print(json.dumps(clock))
