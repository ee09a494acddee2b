"""The helper process that `axe touch` sends its touches through, as that command finds it."""

# ruff: noqa: PTH108
from __future__ import annotations

import contextlib
import os
import socket
import time

from .. import processes
from ._arguments import Failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..host import Host

READY, STALE = b'{"ready":true}\n', b'{"ready":false}\n'

# The first account on a Mac. A longer number would leave no room for the socket's name.
_UID = 501
_PATIENCE_SECONDS = 30


def socket_path(host: Host, udid: str) -> str:
    """Under the account's own temporary folder, whatever TMPDIR says, and without /private."""
    developer_dir = os.path.realpath(os.environ.get("DEVELOPER_DIR") or host.developer_dir)
    name = f"{_fnv1a(udid):x}-{_fnv1a(developer_dir):x}-v2.sock"
    return f"{host.settings['tmp']}axe-hid-{_UID}/{name}"


def _fnv1a(text: str) -> int:
    value = 0xCBF29CE484222325
    for byte in text.encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def reach(host: Host, udid: str) -> None:
    """Return once a broker is ready. One that is dead, or from an earlier boot, is replaced."""
    path = socket_path(host, udid)
    if _is_ready(path):
        return
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    command = [f"{host.folder}/bin/axe", "hid-broker", "--udid", udid]
    broker = processes.start(command, dict(os.environ))
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        has_ended = os.waitpid(broker, os.WNOHANG)[0]
        if _is_ready(path):
            return
        if has_ended:
            break
        time.sleep(0.01)
    advice = "Wait for the simulator to finish booting and try again."
    raise Failure(f"AXe could not establish simulator input. {advice}")


def _is_ready(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(OSError):
        connection.settimeout(2)
        connection.connect(path)
        return connection.recv(len(STALE)) == READY
    return False
