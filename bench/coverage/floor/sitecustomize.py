"""The least that a coverage tool on sys.monitoring can cost: it asks for the lines and branches of
the code below $FLOOR_SOURCE, switches each event off as it first comes, and records nothing."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

TOOL = sys.monitoring.COVERAGE_ID
EVENTS = sys.monitoring.events
SOURCE = os.environ["FLOOR_SOURCE"]
BRANCHES = ["BRANCH_LEFT", "BRANCH_RIGHT"] if hasattr(EVENTS, "BRANCH_LEFT") else ["BRANCH"]
WANTED = [getattr(EVENTS, name) for name in ("LINE", *BRANCHES)]


def disable(*_: object) -> object:
    return sys.monitoring.DISABLE


def on_start(code: "CodeType", _: int) -> object:
    if code.co_filename.startswith(SOURCE):
        sys.monitoring.set_local_events(TOOL, code, sum(WANTED))
    return sys.monitoring.DISABLE


sys.monitoring.use_tool_id(TOOL, "floor")
for event in WANTED:
    sys.monitoring.register_callback(TOOL, event, disable)
sys.monitoring.register_callback(TOOL, EVENTS.PY_START, on_start)
sys.monitoring.set_events(TOOL, EVENTS.PY_START)
