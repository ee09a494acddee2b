"""Which simulator a connection comes from.

Every process of a simulator descends from its `launchd_sim`, whose command line holds the UDID.
But macOS makes a debugger the parent of the app that it holds, so apps are also known by path.
Sockets are listed process by process, because macOS lists them all at once only for root.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import PurePath

import psutil
import trio

Address = tuple[str, int]

_BUNDLES = "/data/Containers/Bundle/"


class Connections:
    def __init__(self) -> None:
        self._launchds: dict[str, psutil.Process] = {}
        self._last_caller: dict[str, psutil.Process] = {}
        self._one_at_a_time = trio.CapacityLimiter(1)

    async def simulator_of(self, stream: trio.SocketStream, udids: Collection[str]) -> str | None:
        """The one of `udids` that holds the other end of an accepted connection."""
        try:
            ends = stream.socket.getpeername(), stream.socket.getsockname()
        except OSError:
            return None
        return await trio.to_thread.run_sync(
            self._find, *ends, set(udids), limiter=self._one_at_a_time
        )

    def _find(self, client: Address, server: Address, udids: set[str]) -> str | None:
        for udid, process in self._suspects(udids):
            with suppress(psutil.Error, OSError):
                # Ports alone are compared, as a dual-stack socket spells the address otherwise.
                ends = ((c.laddr[1:], c.raddr[1:]) for c in process.net_connections("tcp"))
                if (client[1:], server[1:]) in ends and process.is_running():
                    self._last_caller[udid] = process
                    return udid
        return None

    def _suspects(self, udids: set[str]) -> Iterator[tuple[str, psutil.Process]]:
        yield from [pair for pair in self._last_caller.items() if pair[0] in udids]
        self._launchds = {udid: p for udid, p in self._launchds.items() if _lives(p)}
        if missing := udids - self._launchds.keys():
            self._find_launchds(missing)
        for udid in udids & self._launchds.keys():
            with suppress(psutil.Error):
                yield from ((udid, p) for p in self._launchds[udid].children(recursive=True))
        yield from _installed_apps(udids)

    def _find_launchds(self, udids: set[str]) -> None:
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                words = (process := psutil.Process(pid)).cmdline()
                if words and PurePath(words[0]).name == "launchd_sim":
                    self._launchds |= {udid: process for udid in udids if udid in " ".join(words)}


def _installed_apps(udids: set[str]) -> Iterator[tuple[str, psutil.Process]]:
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            device, found, _ = (process := psutil.Process(pid)).exe().partition(_BUNDLES)
            if found and (udid := PurePath(device).name) in udids:
                yield udid, process


def _lives(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
