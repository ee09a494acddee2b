"""Xcode's command line for simulators: it reads real project files, and a little of Swift."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..files import Json
    from ..host import Host

ANSWERS = {
    "version": (26, 16, 27),
    # What follows the last test: xcodebuild has been seen to abort, and to shut its device down.
    "after_tests": ("exits", "aborts", "shuts_down"),
    # The result bundle of a run that was interrupted.
    "interrupted": ("unreadable", "readable"),
}
"""Where real behaviour differs or is unknown. The first answer is the default."""


def choices(host: Host) -> Json:
    defaults = {name: answers[0] for name, answers in ANSWERS.items()}
    chosen: Json = host.settings.get("xcode", {})
    return defaults | chosen
