"""Found through PYTHONPATH as the interpreter starts."""

import sys

import blockpipe_startup

blockpipe_startup.start()

# The installation may have a sitecustomize of its own, which this one hides.
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    sys.modules[__name__] = _this
    if error.name != __name__:
        raise
