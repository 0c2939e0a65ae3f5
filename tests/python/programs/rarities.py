"""Control flow that few programs have."""

import asyncio
import contextlib


def groups(number):
    try:
        raise ExceptionGroup("both", [KeyError(), ValueError()][: 1 + number % 2])
    except* KeyError:
        number += 1
    except* ValueError:
        if number % 3:
            raise
    return number


def unwinds(depth):
    try:
        return unwinds(depth - 1) if depth else 1 // depth
    finally:
        depth += 1


def generic[T: int](value: T, *, low=2):
    class Local[U]:
        inside = [each for each in range(value) if low < each < 7 or not each]

    while (value := value - 3) > 0:
        if value == 4:
            break
    else:
        return Local.inside
    return {each: 1 // (each - 2) for each in range(value)}


def inner():
    try:
        yield 1
    except KeyError:
        yield 2
    return 3


def delegates(number):
    def outer():
        yield (yield from inner())

    running = outer()
    next(running)
    running.throw(KeyError if number % 2 else ValueError)
    return list(running)


async def ticks():
    try:
        while True:
            yield await asyncio.sleep(0)
    finally:
        await asyncio.sleep(0)


async def consumes():
    async with contextlib.aclosing(ticks()) as source:
        async for _ in source:
            pass


async def cancels(steps):
    task = asyncio.create_task(consumes())
    for _ in range(steps):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


def run(begin, end):
    loop = asyncio.new_event_loop()
    begin()
    for number in range(12):
        for function in groups, unwinds, generic, delegates:
            with contextlib.suppress(Exception):
                function(number)
        loop.run_until_complete(cancels(number))
    end()
    loop.close()
