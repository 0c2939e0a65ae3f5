"""`blockpipe-python --list-code`: registers the code of the files that standard input names, each
ended by a NUL, and runs none of it. BLOCKPIPE_OUTPUT says where the description goes.
"""

import _warnings
import os
import sys
from _frozen_importlib_external import SourceFileLoader

TYPE_CHECKING = False  # most of the time that this takes would go on imports
if TYPE_CHECKING:
    from types import FunctionType
else:
    FunctionType = type(lambda: None)

RELEASE = f"Python {sys.version_info.major}.{sys.version_info.minor}"


def is_other_release() -> bool:
    """Whether the recorded Python may accept what this one refuses."""
    return not (os.environ.get("BLOCKPIPE_RECORDED_RUNTIME") or RELEASE).startswith(RELEASE)


def stand_in(path: str) -> FunctionType:
    """Has a statement on each line on which the file has anything but a comment."""
    with open(path, "rb") as file:
        lines = ["" if line.strip()[:1] in (b"", b"#") else "_ = 0" for line in file]
    return FunctionType(compile("\n".join(lines), path, "exec"), {})


def compile_files(paths: list[str]) -> list[FunctionType]:
    """The extension finds code through the functions that hold it."""
    holders = []
    for path in paths:
        try:
            if code := SourceFileLoader("listed", path).get_code("listed"):
                holders.append(FunctionType(code, {}))
        except (SyntaxError, ValueError, OSError, EOFError, RecursionError) as error:
            if isinstance(error, SyntaxError) and is_other_release():
                advice = "all its lines count as missed; set BLOCKPIPE_PYTHON to the one that ran"
                print(f"blockpipe: warning: in {RELEASE}, {error}: {advice}", file=sys.stderr)
                holders.append(stand_in(path))
            else:
                print(f"blockpipe: warning: left out {path!r}: {error}", file=sys.stderr)
    return holders


sys.dont_write_bytecode = True
_warnings.filters.insert(0, ("ignore", None, Warning, None, 0))
listed = compile_files([os.fsdecode(path) for path in sys.stdin.buffer.read().split(b"\0") if path])
sys.dont_write_bytecode = False
sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))
__import__("blockpipe").start()
os._exit(0)  # which ends the session first
