"""Labels what each test runs, its fixtures included, with the test's id.

`blockpipe coverage --by-test` loads it, and so does `pytest -p blockpipe.pytest_plugin`.
"""

from typing import Protocol

from blockpipe import label


class Test(Protocol):
    nodeid: str


def pytest_runtest_protocol(item: Test) -> None:
    label(item.nodeid)


def pytest_runtest_logfinish() -> None:
    label(None)
