"""A small JSON endpoint for each kind of server. CROWD=tasks or threads adds idle ones.

Requests are counted in the file that TALLY names.
"""

import asyncio
import json
import mmap
import os
import threading
from collections.abc import Awaitable, Callable

CROWD = os.environ.get("CROWD")
idle_tasks: list[asyncio.Task[bool]] = []

with open(os.environ["TALLY"], "r+b") as file:
    served = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")


def render() -> bytes:
    served[0] += 1
    return json.dumps([{"id": n, "name": f"item {n}"} for n in range(50)]).encode()


def wsgi(_environ: object, start_response: Callable[..., object]) -> list[bytes]:
    start_response("200 OK", [])
    return [render()]


async def asgi(_scope: object, _receive: object, send: Callable[..., Awaitable[None]]) -> None:
    if CROWD == "tasks" and not idle_tasks:
        idle_tasks.extend(asyncio.create_task(asyncio.Event().wait()) for _ in range(10_000))
    await asyncio.sleep(0)
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": render()})


for _ in range(1000 if CROWD == "threads" else 0):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
