"""A simulator's apps are processes of the Mac, so their lives can be watched without simctl."""

from contextlib import suppress

import psutil


class HostProcess:
    """Made while the process lives, it is not fooled by a later one with the same pid."""

    def __init__(self, pid: int) -> None:
        self._process: psutil.Process | None = None
        with suppress(psutil.NoSuchProcess):
            self._process = psutil.Process(pid)

    @property
    def is_alive(self) -> bool:
        try:
            process = self._process
            return bool(process and process.is_running() and process.status() != "zombie")
        except psutil.Error as error:
            return isinstance(error, psutil.AccessDenied)

    @property
    def cpu_seconds(self) -> float:
        with suppress(psutil.Error):
            if self._process:
                return sum(self._process.cpu_times()[:2])
        return 0
