"""What the Python traces beside this file recorded."""

import asyncio
import os

import blockpipe

kept: list[bytes] = []


def price(count: int) -> int:
    if count < 0:
        raise ValueError(count)
    return sum(range(count))


async def order() -> None:
    await asyncio.sleep(0.03)
    kept.append(bytes(price(1000)))


blockpipe.label("first")
asyncio.run(order())
if os.fork() == 0:
    price(300000)
else:
    os.wait()
