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
    import warnings

    warnings.filterwarnings("ignore", _FORK_WARNING, DeprecationWarning)
    if len(sys._current_frames()) > 1 and isinstance(warnings.filters, list):
        del warnings.filters[0]


def install(
    finish: "Callable[[], None]",
    after_fork_in_child: "Callable[[], None]",
    exit_at_once: "Callable[[int], None]",
) -> None:
    atexit.register(finish)
    os.register_at_fork(before=_excuse_own_threads, after_in_child=after_fork_in_child)
    vars(os)["_exit"] = exit_at_once
