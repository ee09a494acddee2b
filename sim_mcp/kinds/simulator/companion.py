"""A leased simulator's `idb_companion`: keeping it running, and whether it or AXe serves.

It starts with the lease, so that it is warm by the first call. One that dies is started again. AXe
takes over only before the first input, because once idb has sent one, AXe's may silently be lost.
"""

import hashlib
import logging
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import trio

from actors import Policy, Ref, Reply, Request, answers
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core import undo_log
from sim_mcp.core.actor import DaemonActor, ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.feature import LeaseState
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.lease.observers import AppObserver
from sim_mcp.kinds.simulator.driver_choice import DriverChoice, check_idb, choose_driver
from sim_mcp.kinds.simulator.idb import process
from sim_mcp.kinds.simulator.idb.client import Client
from sim_mcp.kinds.simulator.idb.process import IDB_DIED, IDB_FAILED
from sim_mcp.kinds.simulator.idb.screen import Session
from sim_mcp.kinds.simulator.idb.tree import decode
from sim_mcp.kinds.simulator.programs import AXE

log = logging.getLogger(__name__)

NAME = "companion"
# It stops after the helpers that use it.
COMPANION = Policy(escalate=False, stop_order=1)
AUTOMATION = "accessibility automation mode"
"""A setting of the whole device, which any read turns on and nothing turns off."""
FIRST_PAUSE = 0.1
"""Also before the first start, so that starting a process does not hold up the grant's answer."""
LONGEST_PAUSE = 30
STEADY_SECONDS = 30
WARM_UP_SECONDS = 4
CONNECT_SECONDS = 5


class Locate(Request[Path]):
    """A request for the socket, answered once the companion listens or has failed to."""


class Companion(DaemonActor):
    def __init__(self, daemon: Daemon, udid: str) -> None:
        self._daemon = daemon
        self._udid = udid
        self._socket: Path | None = None
        self._waiting: list[Reply[Path]] = []
        self._is_running = False
        self._pause = FIRST_PAUSE

    async def start(self) -> None:
        self.after(FIRST_PAUSE, self._launch)

    @answers(Locate)
    def _locate(self, _: Locate, reply: Reply[Path]) -> None:
        if self._socket:
            reply.send(self._socket)
        else:
            self._waiting.append(reply)
            self._launch()

    def _launch(self) -> None:
        if not self._is_running:
            self._is_running = True
            ended = partial(self._ended, trio.current_time())
            self.job("idb_companion", self._run, done=ended, failed=self._did_not_start)

    async def _run(self) -> str:
        """Run the process, and return why it ended."""
        await check_idb(self._daemon)
        async with _running(self._daemon, self._udid) as companion:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._warm_up, companion.socket)
                await companion.process.wait()
                nursery.cancel_scope.cancel()
            was_ready, self._socket = self._socket, None
        if not was_ready and companion.process.returncode == 0:
            raise Failure(Code.NOT_BOOTED, "The simulator is not running.", outcome="refused")
        if not was_ready:
            message = f"idb_companion ended as it started: {companion.last_words}."
            raise Failure(IDB_FAILED, f"{message} Run `sim-mcp doctor`.", outcome="refused")
        return companion.last_words

    async def _note_automation(self) -> bool:
        """Record automation mode, and return whether no earlier companion can have turned it on."""
        is_first = AUTOMATION not in self._daemon.ledger.undo_log(self._udid).changed
        # Holders keep working on a full disk.
        with suppress(Failure):
            await undo_log.before_changing(self._daemon, self._udid, AUTOMATION, "false")
        return is_first

    async def _warm_up(self, socket: Path) -> None:
        # The first read takes a second, as it starts a process in the simulator.
        self.show("warming up")
        is_first = await self._note_automation()
        with trio.move_on_after(WARM_UP_SECONDS):
            try:
                automation = decode(await Client(partial(_connect, socket)).tree()).automation
                if is_first and automation and automation.asserted is False:
                    # It was on already, so it is somebody else's and stays.
                    undo_log.after_restoring(self._daemon, self._udid, AUTOMATION)
            except Failure as failure:
                if failure.code == IDB_DIED:
                    await trio.sleep_forever()
        self.show("ready")
        self._socket = socket
        while self._waiting:
            self._waiting.pop().send(socket)

    def _ended(self, began: float, why: str) -> None:
        self._is_running = False
        if trio.current_time() - began > STEADY_SECONDS:
            self._pause = FIRST_PAUSE
        log.warning("the companion of %s ended, and will restart: %s", self._udid, why)
        self.show(f"restarting: {why}")
        self.after(0 if self._waiting else self._pause, self._launch)
        self._pause = min(self._pause * 2, LONGEST_PAUSE)

    def _did_not_start(self, failure: Failure) -> None:
        # It is tried again when a call next needs it.
        self._is_running = False
        self.show(f"not running: {failure}")
        while self._waiting:
            self._waiting.pop().fail(failure.with_details(outcome="refused"))


class LeaseSession(Session, AppObserver, LeaseState):
    """A lease's use of idb. As an observer, it tells the holder once if AXe has taken over."""

    lease: LeaseContext

    def __init__(self) -> None:
        self.client = Client(self._connect)
        self.fallback: DriverChoice | None = None
        self._untold: DriverChoice | None = None

    def give_way(self, failure: Failure) -> bool:
        daemon = self.lease.daemon
        is_allowed = daemon.settings.screen_driver == "auto" and daemon.runner.has(AXE)
        if is_allowed and not (self.has_sent_input or self.fallback):
            log.warning("AXe takes over the screen of %s: %s", self.lease.udid, failure)
            self.fallback = self._untold = DriverChoice("axe", str(failure))
            if companion := self.lease.helpers.find(NAME):
                companion.stop()
        return self.fallback is not None

    async def restart(self) -> None:
        await self.lease.helpers.stop(NAME)

    async def report(self) -> dict[str, Any]:
        untold, self._untold = self._untold, None
        return untold.fields if untold else {}

    async def _connect(self) -> trio.abc.Stream:
        """The socket of a companion that has just died refuses, and nothing has been sent then."""
        patience = trio.current_time() + CONNECT_SECONDS
        while True:
            if self.fallback:
                raise Failure(IDB_FAILED, self.fallback.reason, outcome="refused")
            try:
                return await _connect(await ask(_companion_of(self.lease), Locate()))
            except Failure as failure:
                is_passing = failure.code in (IDB_DIED, Code.INTERRUPTED)
                if not is_passing or trio.current_time() > patience:
                    raise failure.with_details(outcome="refused") from failure
            await trio.sleep(0.02)


def serving(daemon: Daemon, live: LiveLease) -> DriverChoice:
    """Which driver serves this lease now. One that idb has served stays with it."""
    session = LeaseSession.of(live)
    return session.fallback or choose_driver(daemon, stays_with_idb=session.has_sent_input)


def session_of(lease: LeaseContext) -> LeaseSession:
    session = LeaseSession.of(lease)
    session.lease = lease
    lease.observers.add(NAME, session)
    return session


async def warm_up(lease: LeaseContext) -> None:
    if serving(lease.daemon, lease.live).name == "idb":
        _companion_of(lease)


def _companion_of(lease: LeaseContext) -> Ref:
    return lease.helpers.ensure(NAME, partial(Companion, lease.daemon, lease.udid), COMPANION)


@asynccontextmanager
async def client_for(
    daemon: Daemon, udid: str, lease: LeaseContext | None
) -> AsyncIterator[Client]:
    """The lease's companion, or for a simulator that nobody holds, one for just this block."""
    if lease:
        yield session_of(lease).client
        return
    await check_idb(daemon)
    async with _running(daemon, udid) as companion:
        yield Client(partial(_connect, companion.socket))


def _running(daemon: Daemon, udid: str) -> AbstractAsyncContextManager[process.Running]:
    # The fence sees to it that one daemon never has two companions for one simulator.
    owner = hashlib.sha256(f"{daemon.home.state_file} {udid}".encode(errors="replace"))
    name = f"sim-mcp-idb-{owner.hexdigest()[:12]}"
    return process.running(daemon.runner, udid, daemon.temporary_folder, name)


async def _connect(socket: Path) -> trio.abc.Stream:
    try:
        return await trio.open_unix_socket(socket)
    except OSError as error:
        message = f"idb_companion does not answer: {error.strerror}. Try again."
        raise Failure(IDB_DIED, message, outcome="refused") from error
