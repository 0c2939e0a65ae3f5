"""Tells the extension of the process's exits and forks."""

import atexit
import os
import sys

TYPE_CHECKING = False  # importing typing would slow every start down
if TYPE_CHECKING:
    from collections.abc import Callable

_FORK_WARNING = r"This process \(pid=\d+\) is multi-threaded, use of fork"


def _excuse_own_threads() -> None:
    """Python warns of a fork among threads. Ours are ready for one, so only the program's count."""
    import re
    import warnings

    # filterwarnings() would make every warning that was already shown appear again.
    excuse = ("ignore", re.compile(_FORK_WARNING), DeprecationWarning, None, 0)
    filters = warnings.filters
    if isinstance(filters, list):
        if excuse in filters:
            filters.remove(excuse)
        if len(sys._current_frames()) == 1:
            filters.insert(0, excuse)


def install(
    finish: "Callable[[], None]",
    after_fork_in_child: "Callable[[], None]",
    exit_at_once: "Callable[[int], None]",
) -> None:
    atexit.register(finish)
    os.register_at_fork(before=_excuse_own_threads, after_in_child=after_fork_in_child)
    vars(os)["_exit"] = exit_at_once
