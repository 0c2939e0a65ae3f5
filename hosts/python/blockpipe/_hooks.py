"""Tells the extension of the process's exits, forks and calls of exec."""

import _warnings
import atexit
import os
import sys

TYPE_CHECKING = False  # importing typing would slow every start down
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class _ForkWarning:
    """Stands for a compiled pattern. Importing re would put its code into the program's profile."""

    pattern = r"This process \(pid=\d+\) is multi-threaded, use of fork"

    def match(self, text: str) -> bool:
        return text.startswith("This process (pid=") and "is multi-threaded, use of fork" in text


_EXCUSE = ("ignore", _ForkWarning(), DeprecationWarning, None, 0)


def _excuse_own_threads() -> None:
    """Python warns of a fork among threads. Ours are ready for one, so only the program's count."""
    # filterwarnings() would make every warning that was already shown appear again.
    filters = getattr(sys.modules.get("warnings", _warnings), "filters", None)
    if isinstance(filters, list):
        if _EXCUSE in filters:
            filters.remove(_EXCUSE)
        if len(sys._current_frames()) == 1:
            filters.insert(0, _EXCUSE)


def _may_run(path: "Any") -> bool:
    """execvp() tries each folder of PATH, and the tries that must fail should end no session."""
    try:
        return isinstance(path, int) or (os.access(path, os.X_OK) and not os.path.isdir(path))
    except (TypeError, ValueError):
        return False


def _watch_exec(name: str, before: "Callable[[], None]", failed: "Callable[[], None]") -> None:
    original = getattr(os, name)

    def replacement(*arguments: "Any", **keywords: "Any") -> None:
        if not _may_run(arguments[0] if arguments else keywords.get("path")):
            original(*arguments, **keywords)
        before()
        try:
            original(*arguments, **keywords)
        finally:
            failed()

    replacement.__name__ = replacement.__qualname__ = name
    replacement.__module__ = "os"
    replacement.__doc__ = original.__doc__
    vars(os)[name] = replacement
    if original in os.supports_fd:
        os.supports_fd.add(replacement)


def _pin_output() -> None:
    """Children that change their folder are to write beside this process. The provider sees to
    that only in the C library's environment, of which os.environ is a copy."""
    output = os.environ.get("BLOCKPIPE_OUTPUT", "")
    if "{pid}" in output and not os.path.isabs(output):
        try:  # noqa: SIM105 - importing contextlib would slow every start down
            os.environ["BLOCKPIPE_OUTPUT"] = os.path.join(os.getcwd(), output)
        except OSError:
            pass


def install(
    finish: "Callable[[], None]",
    before_fork: "Callable[[], None]",
    after_fork_in_child: "Callable[[], None]",
    exit_at_once: "Callable[[int], None]",
    before_exec: "Callable[[], None]",
    after_failed_exec: "Callable[[], None]",
) -> None:
    _pin_output()
    atexit.register(finish)
    os.register_at_fork(before=before_fork)
    os.register_at_fork(before=_excuse_own_threads, after_in_child=after_fork_in_child)
    vars(os)["_exit"] = exit_at_once
    for name in ("execv", "execve"):
        _watch_exec(name, before_exec, after_failed_exec)
