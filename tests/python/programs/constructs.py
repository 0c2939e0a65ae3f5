"""Every kind of control flow that the compiler makes."""

import contextlib
import itertools


def loops(limit):
    total = 0
    for outer in range(limit):
        if outer % 3 == 0:
            continue
        inner = outer
        while inner:
            inner -= 1
            if inner == 7:
                break
        else:
            total += 1
        total += outer if outer & 1 else -outer
    squares = [n * n for n in range(limit) if n % 2 or n is None]
    if any(n > 50 for n in squares) and all(n for n in squares) and 0 < total < 9:
        total += 1
    return total


def loop_without_branches(items):
    try:
        while True:
            items.pop()
    except IndexError:
        pass


def fails_midway(divisor):
    if divisor < 3:
        before = 1
        quotient = before // divisor
        after = quotient + 1
    else:
        after = 0
    return after


def exceptions(limit):
    for number in range(limit):
        try:
            try:
                fails_midway(number % 4)
                if number % 5 == 0:
                    raise KeyError(number)
            except ValueError:
                print("never")
            finally:
                number += 1
        except (ZeroDivisionError, KeyError):
            continue
        try:
            raise ExceptionGroup("both", [OSError(), TypeError()][: number % 2 + 1])
        except* OSError:
            pass
        except* TypeError:
            pass


def numbers(limit):
    for number in range(limit):
        try:
            received = yield number
        except KeyError:
            received = None
        if received:
            return received
    return None


def delegates(limit):
    result = yield from numbers(limit)
    yield from [result]
    yield from Countdown(2)


def endless():
    while True:
        yield


def abandoned():
    yield 1
    print("never")


class Countdown:
    def __init__(self, left):
        self.left = left

    def __iter__(self):
        return self

    def __next__(self):
        if not self.left:
            raise StopIteration
        self.left -= 1
        return self.left


def generators():
    for _ in delegates(4):
        pass
    for _ in Countdown(3):
        pass
    thrown = delegates(9)
    next(thrown)
    thrown.throw(KeyError())
    thrown.send("done")
    thrown.close()
    closed = delegates(9)
    next(closed)
    closed.close()
    with contextlib.suppress(OSError):
        delegates(1).throw(OSError())
    list(itertools.islice(endless(), 5))
    kept = abandoned()
    next(kept)
    return kept


@contextlib.contextmanager
def swallowing(kind):
    try:
        yield
    except kind:
        pass


def withs(limit):
    for number in range(limit):
        with swallowing(ZeroDivisionError), swallowing(KeyError):
            if number == 5:
                return
            fails_midway(number % 2)


def matches(subject):
    match subject:
        case 0 | 1:
            return "bit"
        case [first, *rest] if first:
            return rest
        case {"key": value}:
            return value
        case Countdown(left=0):
            return "spent"
        case str():
            return "text"


class Pause:
    def __await__(self):
        yield

    async def __aenter__(self):
        await self

    async def __aexit__(self, kind, value, traceback):
        await self
        return kind is KeyError


async def ticks(limit):
    for number in range(limit):
        await Pause()
        yield number
    if limit == 2:
        raise KeyError


async def consumes(limit):
    async with Pause():
        if limit:
            async for number in ticks(limit):
                if number % 2:
                    await Pause()
        limit += 1
    return [number async for number in ticks(3)]


async def awaits_for_ever():
    while True:
        await Pause()


def coroutines():
    for limit in range(5):
        list(consumes(limit).__await__())
    cancelled = awaits_for_ever()
    for _ in range(4):
        cancelled.send(None)
    with contextlib.suppress(OSError):
        cancelled.throw(OSError())


def never_called(flag):
    if flag:
        return lambda: flag
    return None


def run(begin, end):
    scope = {}
    far_jumps = "".join(f"  if n % {k + 2}: t += {k}\n" for k in range(300))
    exec(f"def far(t):\n for n in range(9):\n{far_jumps}", scope)
    for _ in range(30):
        loops(12)  # so that counting meets code that is specialised already
    begin()
    for _ in range(20):
        loops(12)
        loop_without_branches([1, 2, 3])
        exceptions(12)
        kept = generators()
        withs(9)
        for subject in (0, 1, [1, 2], [0], {"key": 1}, Countdown(0), Countdown(1), "", None):
            matches(subject)
        coroutines()
    scope["far"](0)
    end()
    return kept
