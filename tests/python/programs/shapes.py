"""Statements, exclusions and branches whose coverage must be what coverage.py says."""

import asyncio
import contextlib
import typing
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import decimal
else:
    decimal = None


class Shape(typing.Protocol):
    """Not a statement."""

    def area(self) -> float: ...

    # fmt: off
    def outline(
        self,
    ) -> float:
        ...
    # fmt: on


@contextlib.contextmanager  # pragma: no cover
def excluded_by_its_decorator():
    yield


def excluded_in_part(value):
    if value:  # pragma: no cover
        return 1
    if not value:  # pragma: no branch
        value = 2
    for item in range(value):
        if item > 5:
            raise ValueError  # PRAGMA NO COVER
    return value


def texts(name):
    first = f"{name!r:>{len('#')}} # {{ {', '.join([name, ')'])}"
    second = """
if not code:
    ( " \" '
"""
    if (
        first  # a comment with a ( and a '
        and second
    ):
        return (
            first,
            second,
        )
    return None


@typing.no_type_check
def leaves_by_a_test(values):
    with contextlib.suppress(KeyError):
        if not any(value > 9 for value in values):
            values.clear()


def passes_through_clauses(value):
    try:
        if value == 1:
            value = 2
    except KeyError:
        if value:
            value = 3
    else:
        if value == 2:
            value = 4
    finally:
        if value == 4:
            value = 5
    while value > 0:
        value -= 1
        if value == 9:
            break
    else:
        value = -1
    return value


def chooses(value):
    match value:
        case [first, *_] if first:
            return first
        case {"key": found}:
            return found
        case str():
            value = 1
    match = value
    if match == 1:
        return 1
    elif match == 2:
        return 2
    else:
        return 3


# fmt: off
def on_one_line(value):
    if value > 5: return 1  # noqa: E701
    if value > 0: value = 2  # noqa: E701
    for _ in range(value): value += 1  # noqa: E701
    return value \
        + 1
# fmt: on


async def numbers():
    yield 1
    yield 2


async def consumes(limit):
    async for number in numbers():
        if number == limit:
            break
    while True:
        if await asyncio.sleep(0, True):
            return


excluded_in_part(0)
texts("x")
leaves_by_a_test([1])
passes_through_clauses(1)
chooses("text")
chooses([1])
on_one_line(1)
asyncio.run(consumes(1))
if __name__ == "__main__":
    pass
