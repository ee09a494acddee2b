"""`idb_companion --udid U --grpc-domain-sock PATH ...`: its options, its socket and its end.

Like the real one, it never reads stdin, and it outlives its parent.
"""

# ruff: noqa: PTH103, PTH106, PTH108
from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import socket
import stat
import threading
import time

from .. import files
from ..errors import Exit, NoSuchDevice, NotModelled
from ..idb.choices import BUILD_DATES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..host import Host
    from ..idb.companion import Companion

# Each option's values, or None for any.
_OPTIONS = {
    "--udid": None,
    "--grpc-domain-sock": None,
    "--idle-shutdown-time": None,
    "--only": ("simulator",),
    "--log-level": ("info", "debug"),
    "--terminate-offline": ("0", "1", "false", "true", "NO", "YES"),
}
_SOCKET_PATH_BYTES = 103
_GRACE_SECONDS = 5
_BUILD_TIME = "09:41:00"


def run(host: Host, args: list[str]) -> None:
    release = host.settings.get("idb", "current")
    if "--version" in args:
        _print({"build_time": _BUILD_TIME, "build_date": BUILD_DATES[release]})
        return
    from ..idb.companion import Companion

    options = _parse(args)
    if not (path := options.get("--grpc-domain-sock")):
        raise NotModelled("idb_companion without a socket, which opens TCP 10882 on all interfaces")
    companion = Companion(host, options["--udid"], release)
    companion.log(f"IDB Companion Built at {BUILD_DATES[release]} {_BUILD_TIME}")
    environment = f", env={dict(os.environ)}" if release == "old" else ""
    companion.log(f"Invoked with args=[{', '.join(args)}]{environment}")
    try:
        boots = host.device(companion.udid).data["boots"]
    except NoSuchDevice:
        raise Exit(1, f"{companion.udid} could not be resolved to any target") from None
    signalled = _signal_pipe()
    temporary = _make_temporary_folder(host, release)
    try:
        with _listen(path) as listener:
            _print({"grpc_path": path})
            watched = boots if options.get("--terminate-offline") in ("1", "true", "YES") else None
            idle = float(options.get("--idle-shutdown-time", 0))
            _serve(companion, listener, signalled, watched, idle)
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
        deadline = time.monotonic() + _GRACE_SECONDS
        while companion.busy and time.monotonic() < deadline:
            time.sleep(0.01)
        # A cancelled call may still be lifting its finger.
        companion.hid_lock.acquire(timeout=max(deadline - time.monotonic(), 0))
    finally:
        with contextlib.suppress(OSError):
            os.rmdir(temporary)


def _parse(args: list[str]) -> dict[str, str]:
    """The real one ignores what it does not know, which would hide a misspelling."""
    options = dict(zip(args[::2], args[1::2], strict=False))
    known = all(
        name in _OPTIONS and value in (_OPTIONS[name] or [value]) for name, value in options.items()
    )
    seconds = options.get("--idle-shutdown-time", "0").replace(".", "", 1)
    if len(args) != 2 * len(options) or not (known and seconds.isdecimal() and "--udid" in options):
        raise NotModelled("idb_companion", *args)
    return options


def _print(report: dict[str, str]) -> None:
    print(json.dumps(report, separators=(",", ":")).replace("/", "\\/"), flush=True)


def _signal_pipe() -> int:
    """A descriptor that can be read once SIGINT or SIGTERM has come."""
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    return readable


def _make_temporary_folder(host: Host, release: str) -> str:
    chosen = os.environ.get("IDB_COMPANION_TMPDIR" if release == "current" else "TMPDIR")
    base = chosen or host.settings["tmp"] or host.folder
    folder = f"{base}/IDB/{os.urandom(16).hex().upper()}"
    os.makedirs(folder)
    return folder


def _listen(path: str) -> socket.socket:
    if len(os.fsencode(path)) > _SOCKET_PATH_BYTES:
        raise Exit(1, "The operation couldn't be completed. (unixDomainSocketPathTooLong)")
    listener = socket.socket(socket.AF_UNIX)
    try:
        # Even a socket that another companion serves is replaced.
        if files.exists(path) and stat.S_ISSOCK(os.lstat(path).st_mode):
            os.unlink(path)
        listener.bind(path)
    except OSError as error:
        raise Exit(
            1, f"bind(descriptor:ptr:bytes:): {error.strerror} (errno: {error.errno})"
        ) from None
    listener.listen(256)
    return listener


def _serve(
    companion: Companion, listener: socket.socket, signalled: int, boot: int | None, idle: float
) -> None:
    """Until a signal, `idle` seconds without a call, or the end of the `boot` that is watched."""
    from ..idb.grpc import Connection

    # The Mac's folder goes when a test ends.
    while files.exists(companion.host.folder):
        if boot is not None and not _still_booted(companion, boot):
            return companion.log("Target is no longer booted, companion going offline")
        if idle and not companion.busy and time.monotonic() > companion.last_active + idle:
            return companion.log(f"No activity for {int(idle)}s; signalling idle")
        ready, _, _ = select.select([listener.fileno(), signalled], [], [], 0.1)
        if signalled in ready:
            return companion.log(f"Signalled: {signal.Signals(os.read(signalled, 1)[0]).name}")
        if ready:
            connection = Connection(listener.accept()[0], companion.answer)
            threading.Thread(target=connection.serve, daemon=True).start()
        # An app that a tap on its icon started is this process's child.
        with contextlib.suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
    return None


def _still_booted(companion: Companion, boot: int) -> bool:
    try:
        device = companion.host.device(companion.udid)
    except (NoSuchDevice, FileNotFoundError):
        return False
    return device.state == "Booted" and device.data["boots"] == boot
