"""What a stop means, and which frame of its stack is worth looking at."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from sim_mcp.features.debugger.model.bodies import Frame, Stopped

ASKED_FOR = ("attach", "entry", "pause")
"""The reasons for a stop that the program did nothing to bring about."""

_FATAL = re.compile(
    r"Fatal error|(Precondition|Assertion) failed|Swift runtime failure|Simultaneous accesses"
)
_OF_THE_SDK = re.compile(r"\.sdk/|\.xctoolchain/|\.swiftinterface$")


def named(stop: Stopped) -> Stopped:
    """The stop with its true reason. lldb calls whatever a runtime reports a breakpoint."""
    description = stop.description or "breakpoint"
    if _FATAL.match(description):
        return replace(stop, reason="fatal_error", hit_breakpoint_ids=[])
    is_reported = not (stop.hit_breakpoint_ids or description.startswith("breakpoint"))
    return (
        replace(stop, reason="exception") if stop.reason == "breakpoint" and is_reported else stop
    )


def is_hold(stop: Stopped) -> bool:
    """Whether lldb itself holds the program. It reports its own signal as an exception."""
    return stop.reason in ("entry", "pause") or (stop.description or "").startswith(
        "signal SIGSTOP"
    )


def own_frame(frames: Sequence[Frame], reason: str) -> int | None:
    """The innermost frame of the program's own source.

    A crash or a pause is usually deep in the system's code, where lldb parses Swift as C.
    """
    is_anywhere = reason in ("breakpoint", "step")
    for index, frame in enumerate(frames):
        file = frame.file or ""
        if file.startswith("/") and (is_anywhere or not _OF_THE_SDK.search(file)):
            return index
    return None
