"""Watching a simulator's apps without simctl, as they are processes of the Mac."""

from contextlib import suppress

import psutil


class HostProcess:
    """One process of the Mac, told apart from a later one with the same pid."""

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

    def kill(self) -> None:
        with suppress(psutil.Error):
            if self._process:
                self._process.kill()

    @property
    def started_at(self) -> float:
        with suppress(psutil.Error):
            if self._process:
                return self._process.create_time()
        return 0

    @property
    def cpu_seconds(self) -> float:
        with suppress(psutil.Error):
            if self._process:
                return sum(self._process.cpu_times()[:2])
        return 0
