"""`axe hid-broker`, which `axe touch` starts, and which stays for a minute after its last use.

It greets a client and takes no requests: `axe touch` then acts on the device itself. SIGTERM leaves
its socket behind, and only `axe touch` clears that away.
"""

# ruff: noqa: PTH103, PTH108, PTH116
from __future__ import annotations

import contextlib
import os
import socket
import time

from ..errors import NoSuchDevice
from . import _broker
from ._arguments import Failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._arguments import Arguments
    from ._session import Session

USAGE = "axe hid-broker --udid <udid>"

_IDLE_SECONDS = 60


def run(args: Arguments, session: Session) -> None:
    boot = session.device().data["boots"]
    path = _broker.socket_path(session.host, session.udid)
    os.makedirs(path.rpartition("/")[0], 0o700, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(path)
        except OSError as error:
            raise Failure(f"bind failed: {error.strerror}") from None
        own = os.stat(path).st_ino
        listener.listen()
        listener.settimeout(0.5)
        with contextlib.suppress(NoSuchDevice, FileNotFoundError):
            _serve(listener, session, boot)
        with contextlib.suppress(FileNotFoundError):
            if os.stat(path).st_ino == own:
                os.unlink(path)


def _serve(listener: socket.socket, session: Session, boot: int) -> None:
    last_used = time.monotonic()
    while time.monotonic() < last_used + _IDLE_SECONDS:
        # This fails once the device is deleted, or the Mac's folder is gone.
        session.host.device(session.udid)
        with contextlib.suppress(TimeoutError, ConnectionError), listener.accept()[0] as client:
            if session.host.device(session.udid).data["boots"] != boot:
                client.sendall(_broker.STALE)
                return
            client.sendall(_broker.READY)
            last_used = time.monotonic()
