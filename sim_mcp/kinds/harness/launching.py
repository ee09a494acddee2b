"""A debug build on disk, and the ports that it opens once it runs. All of it blocks."""

import os
import plistlib
import socket
from contextlib import suppress
from pathlib import Path
from xml.parsers.expat import ExpatError

import psutil

from sim_mcp.base.errors import Failure

_REACHED_BY_LOOPBACK = ("127.0.0.1", "0.0.0.0", "::", "::ffff:127.0.0.1")


def executable_of(path: Path) -> Path:
    """The file to run. `open` would reuse a running copy of a bundle, and hide its process."""
    if path.is_dir():
        contents = path / "Contents"
        try:
            info = plistlib.loads((contents / "Info.plist").read_bytes())
            path = contents / "MacOS" / info["CFBundleExecutable"]
        except (OSError, ValueError, ExpatError, KeyError, TypeError) as error:
            problem = "is not a Mac app: no Contents/Info.plist names its executable"
            raise _not_a_build(path, problem) from error
    if not (path.is_file() and os.access(path, os.X_OK)):
        raise _not_a_build(path, "is not executable" if path.exists() else "does not exist")
    return path


def _not_a_build(path: Path, problem: str) -> Failure:
    message = f"{path} {problem}. Pass the .app or the executable of a finished debug build."
    return Failure("bad_bundle", message)


def edition(executable: Path) -> tuple[Path, float]:
    """Which file it is, and when it was built."""
    # In a debug build the executable is a stub, which Xcode need not link again.
    code = (executable, Path(f"{executable}.debug.dylib"))
    return executable.resolve(), max((p.stat().st_mtime for p in code if p.exists()), default=0)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def listening_ports(pid: int) -> set[int]:
    """The ports of this process and its descendants. Some harnesses have theirs compiled in."""
    family, ports = [], set()
    with suppress(psutil.Error):
        family = [process := psutil.Process(pid), *process.children(recursive=True)]
    for member in family:
        with suppress(psutil.Error, OSError):
            listeners = (c for c in member.net_connections("tcp") if c.status == psutil.CONN_LISTEN)
            ports |= {c.laddr[1] for c in listeners if c.laddr[0] in _REACHED_BY_LOOPBACK}
    return ports
