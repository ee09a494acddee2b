"""`simctl pbcopy`. Under Xcode 27 it can succeed and write nothing."""

from __future__ import annotations

import sys

from . import exactly, find, require

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..host import Host


def run(host: Host, args: list[str]) -> None:
    (udid,) = exactly(1, args, "pbcopy <device>")
    text = sys.stdin.buffer.read().decode(errors="replace")
    with find(host, udid) as device:
        require(device, "Booted")
        if device.data.get("pbcopy") != "silent":
            device.data["clipboard"] = text
