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


def compile_files(paths: list[str]) -> list[FunctionType]:
    """The extension finds code through the functions that hold it."""
    holders = []
    for path in paths:
        try:
            if code := SourceFileLoader("listed", path).get_code("listed"):
                holders.append(FunctionType(code, {}))
        except (SyntaxError, ValueError, OSError, EOFError, RecursionError) as error:
            print(f"blockpipe: warning: left out {path!r}: {error}", file=sys.stderr)
    return holders


sys.dont_write_bytecode = True
_warnings.filters.insert(0, ("ignore", None, Warning, None, 0))
listed = compile_files([os.fsdecode(path) for path in sys.stdin.buffer.read().split(b"\0") if path])
sys.dont_write_bytecode = False
sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))
__import__("blockpipe").start()
os._exit(0)  # which ends the session first
