"""The process under a debugger, as the host sees it. A simulator's apps are host processes."""

from contextlib import suppress
from pathlib import Path

import psutil

MAX_SOURCE_BYTES = 8 * 2**20


class Debuggee:
    """A process under the debugger, told apart from a later one with the same pid."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._process = None
        with suppress(psutil.Error):
            self._process = psutil.Process(pid)

    @property
    def lives(self) -> bool:
        with suppress(psutil.NoSuchProcess):
            if self._process and self._process.is_running():
                return self._process.status() != psutil.STATUS_ZOMBIE
        return False

    def wake(self) -> None:
        """Lift a suspension. A stop that a debugger holds is not affected."""
        with suppress(psutil.Error):
            if self._process:
                self._process.resume()

    def kill(self) -> None:
        with suppress(psutil.Error):
            if self._process:
                self._process.kill()


def source_line(file: str, number: int) -> str | None:
    """One line of a source file, or None if it is not on this machine. This blocks."""
    path = Path(file)
    with suppress(OSError, ValueError, IndexError):
        if path.is_absolute() and path.is_file() and path.stat().st_size <= MAX_SOURCE_BYTES:
            line = path.read_bytes().splitlines()[number - 1]
            return line.decode("utf-8-sig", errors="replace").strip()
    return None
