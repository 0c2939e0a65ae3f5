"""Labels what each test runs, its fixtures included, with the test's id.

`blockpipe coverage --by-test` loads it, and so does `pytest -p blockpipe.pytest_plugin`.
"""

import os
from typing import Protocol

from blockpipe import label


class Test(Protocol):
    nodeid: str


def pytest_runtest_protocol(item: Test) -> None:
    label(item.nodeid)
    os.environ["BLOCKPIPE_LABEL"] = item.nodeid.replace("\0", "")  # for the programs that it starts


def pytest_runtest_logfinish() -> None:
    label(None)
    os.environ.pop("BLOCKPIPE_LABEL", None)
