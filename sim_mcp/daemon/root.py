"""The top of the tree. It starts the daemon's lasting actors."""

from collections.abc import Callable
from functools import partial

import trio

from actors import Actor, Message, Policy, owning_process, receives
from sim_mcp.core.actor import DaemonActor, StopOrder
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.operations import OperationActor
from sim_mcp.core.pool.actor import Pool
from sim_mcp.core.store import Store
from sim_mcp.daemon import catalogue
from sim_mcp.daemon.folder_keeper import FolderKeeper
from sim_mcp.daemon.pruner import Pruner
from sim_mcp.host.folder_guard import FolderGuard
from sim_mcp.host.guardian import open_guardian
from sim_mcp.host.home import Home
from sim_mcp.toolkit.spread import end_leftovers

Factory = Callable[[], Actor]

ROOT = Policy(restarts=0, stop_allowance=40)
GUARDIAN = Policy(restarts=10, stop_order=StopOrder.LAST)
STORE = Policy(mailbox=16_384, stop_order=StopOrder.STORE)
POOL = Policy(mailbox=4096, stop_allowance=25, stop_order=StopOrder.POOL)
OPERATIONS = Policy(stop_allowance=10, stop_order=StopOrder.BEFORE_POOL)
PRUNER = Policy(escalate=False, backoff=5)
FOLDER = Policy(stop_order=StopOrder.FIRST)
HTTP = Policy(stop_order=StopOrder.FIRST)


class Root(DaemonActor):
    def __init__(
        self,
        daemon: Daemon,
        *,
        guardian: Factory | None = None,
        guard: FolderGuard | None = None,
        http: Factory | None = None,
    ) -> None:
        self._daemon = daemon
        self._guardian = guardian
        self._guard = guard
        self._http = http

    async def start(self) -> None:
        daemon = self._daemon
        daemon.root = self.ref
        if self._guardian:
            guardian = self.spawn("guardian", self._guardian, GUARDIAN)
            await guardian.started()
        daemon.ledger.store = self.spawn("store", partial(Store, daemon.ledger), STORE)
        start_fleet = _join_fleet(daemon) if daemon.home.membership.exists() else None
        for feature in daemon.features:
            await feature.on_daemon_start(daemon, self)
        daemon.pool = self.spawn("pool", partial(Pool, daemon), POOL)
        await daemon.pool.started()
        self.job("end leftover leases", partial(end_leftovers, daemon), expected=30)
        daemon.unleased = self.spawn("operations", partial(OperationActor, daemon), OPERATIONS)
        self.spawn("pruner", partial(Pruner, daemon), PRUNER)
        if self._guardian and self._guard:
            keeper = partial(
                FolderKeeper, daemon, self._guard, partial(guardian.signal, Relocked())
            )
            self.spawn("folder", keeper, FOLDER)
        if start_fleet:
            start_fleet(self)
        if self._http:
            await self.spawn("http", self._http, HTTP).started()


def _join_fleet(daemon: Daemon) -> Callable[[Actor], None]:
    """Give the daemon its `fleet`, and return what connects that once the pool runs."""
    # Imported only here, so that a Mac by itself does not pay for the client.
    from sim_mcp.fleet.actor import start
    from sim_mcp.fleet.fleet import Fleet

    daemon.fleet = fleet = Fleet(daemon, catalogue.tools_for_peers(), catalogue.call)
    return partial(start, fleet)


class Relocked(Message):
    """Notice that the clean-up lock is a new file, which only a new guardian can inherit."""


class Guardian(DaemonActor):
    """The actor that keeps a guardian process alive, by crashing when it dies."""

    def __init__(self, home: Home, lock: int) -> None:
        self._home = home
        self._lock = lock
        self._watching = trio.Event()
        self._turn = trio.CancelScope()

    async def start(self) -> None:
        self.job("watch", self._watch)
        await self._watching.wait()

    @receives(Relocked)
    def _replace(self, _: Relocked) -> None:
        self._turn.cancel()

    async def _watch(self) -> None:
        while True:
            self._turn = trio.CancelScope()
            async with open_guardian(self._home, self._lock) as process:
                with owning_process(process.pid, "guardian"), self._turn:
                    self._watching.set()
                    raise RuntimeError(f"the guardian exited with status {await process.wait()}")
                # Any gentler end would set it off.
                process.kill()
