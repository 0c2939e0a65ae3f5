"""Starts the copy of blockpipe that this folder is in, without adding to the program's sys.path.

Every Python below a launcher runs this, whatever its age. `collect --inject -p` has it run on any
thread of a program under way. It imports nothing that the program could notice.
"""

import _frozen_importlib
import _frozen_importlib_external
import os
import sys

FOLDER = os.path.dirname(os.path.abspath(__file__))


def _import_package() -> None:
    path = os.path.join(os.path.dirname(FOLDER), "__init__.py")
    spec = _frozen_importlib_external.spec_from_file_location("blockpipe", path)
    if not spec or not spec.loader:
        raise ImportError("cannot load " + path)
    package = sys.modules["blockpipe"] = _frozen_importlib.module_from_spec(spec)
    try:
        spec.loader.exec_module(package)
    except BaseException:
        del sys.modules["blockpipe"]
        raise


def load(may_speak: bool) -> str:
    """Gives why it failed, or nothing."""
    try:
        if "blockpipe" not in sys.modules:
            _import_package()
        native = sys.modules["blockpipe._native"]
        (native.start if may_speak else native.start_silently)()
    except (ModuleNotFoundError, KeyError):
        release = sys.version.split()[0]
        return "this copy was not built for Python " + release + "; install the wheel there"
    except (ImportError, OSError, RuntimeError) as error:
        return str(error)
    return ""


def start() -> None:
    """Only the program that the user named is told of trouble, before its streams are its own."""
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    launcher = os.environ.pop("BLOCKPIPE_LAUNCHER", "")
    is_launched = launcher in (str(os.getpid()), str(os.getppid()))
    failure = load(is_launched)
    if failure and is_launched and sys.stderr:
        sys.stderr.write("blockpipe: cannot attach to " + sys.executable + ": " + failure + "\n")
