"""Makes a Python process attachable, for exact call and block counts and for samples."""

import sys

if sys.version_info < (3, 12):  # noqa: UP036 - this is where an older Python is told so
    raise ImportError("blockpipe needs Python 3.12 or later, and this is " + sys.version.split()[0])

from blockpipe._native import Recording, __version__, frame_begin, frame_end, label, record, start

__all__ = ["Recording", "__version__", "frame_begin", "frame_end", "label", "record", "start"]
