"""`simctl io`. A recording is a movie's outline: it has a length, and no pictures.

Only SIGINT finishes it. After any other end, the device cannot record until it has rebooted.
"""

# ruff: noqa: PTH123
from __future__ import annotations

import signal
import struct
import sys
import time

from .. import files
from ..errors import NotModelled
from . import POSIX_ERROR, failure, find, require

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..host import Host


def run(host: Host, args: list[str]) -> None:
    if len(args) == 3 and args[1] == "screenshot":
        return _screenshot(host, args[0], args[2])
    flags = [word for word in args[2:-1] if word != "--force"]
    if len(args) < 3 or args[1] != "recordVideo" or flags not in ([], ["--codec", "h264"]):
        raise NotModelled("simctl io", *args[1:])
    path, interrupted = args[-1], []
    if files.exists(path) and "--force" not in args:
        raise NotModelled("simctl io recordVideo over a file")
    signal.signal(signal.SIGINT, lambda *_: interrupted.append(True))
    with find(host, args[0]) as device:
        if device.state != "Booted":
            return files.write_text(path, "")
        if device.data.get("recording_in_boot") == device.data["boots"]:
            raise failure(POSIX_ERROR, 16, "Host recording is already in progress")
        device.data["recording_in_boot"] = device.data["boots"]
    began = time.time()
    with open(path, "wb", buffering=0) as movie:
        movie.write(_box(b"ftyp", b"qt  \0\0\0\0qt  ") + _box(b"mdat", bytes(1000)))
        print("Recording started", file=sys.stderr, flush=True)
        while not interrupted:
            time.sleep(0.02)
        print("Recording completed. Writing to disk.", file=sys.stderr, flush=True)
        header = struct.pack(">12xII80x", 600, round((time.time() - began) * 600))
        movie.write(_box(b"moov", _box(b"mvhd", header)))
    with device:
        device.data["recording_in_boot"] = None
    return print(f"\nWrote video to: {path}", file=sys.stderr)


def _screenshot(host: Host, udid: str, path: str) -> None:
    from ..ui import picture
    from ..ui.display import Display

    require(device := find(host, udid), "Booted")
    picture.draw(Display(device)).save(path, "PNG", compress_level=1)
    print(f"Wrote screenshot to: {path}", file=sys.stderr)


def _box(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I4s", 8 + len(content), kind) + content
