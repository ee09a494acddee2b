"""The store: the only writer of the state file.

Anyone may note a change in the `Ledger`, at once and in order. Whoever is about to promise that a
change will last awaits `flush` first. Flushes that overlap share one write.
"""

import logging
from contextlib import suppress
from typing import Any, Self

import msgspec

from actors import Job, Message, Ref, Reply, Request, answers, receives
from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import DaemonActor, ask
from sim_mcp.core.model.records import State
from sim_mcp.core.model.saved import FORMAT_VERSION, SavedPool, StateFile, UndoLog, to_saved
from sim_mcp.host.disk import Disk

log = logging.getLogger(__name__)

LAZY_WRITE_SECONDS = 0.1
RETRY_SECONDS = 5


class Changed(Message):
    pass


class Flush(Request[None]):
    pass


class _Header(msgspec.Struct):
    format: int


class Ledger:
    """What the state file should hold. It outlasts restarts of the store and of the pool."""

    store: Ref

    def __init__(self, disk: Disk, loaded: StateFile, notice: str | None = None) -> None:
        self.disk = disk
        self.notice = notice
        """What went wrong with the file found at start-up."""
        self.write_failure: Failure | None = None
        self.noted = self.written = 0
        self._pool: SavedPool | State = loaded.pool
        self._undo_logs = dict(loaded.undo_logs)
        self.news = dict(loaded.news)

    @classmethod
    def load(cls, disk: Disk) -> Self:
        empty = StateFile(FORMAT_VERSION)
        if (content := disk.read_state()) is None:
            return cls(disk, empty)
        try:
            version = msgspec.json.decode(content, type=_Header).format
            if version > FORMAT_VERSION:
                raise Failure(
                    "newer_state",
                    f"{disk.state_file} has format {version}, and this sim-mcp reads up to "
                    f"{FORMAT_VERSION}. Upgrade sim-mcp, or move that file away to start empty.",
                )
            return cls(disk, msgspec.json.decode(content, type=StateFile))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            notice = (
                f"The state file was corrupt ({error}), so the daemon started with no leases. "
                f"The file is kept as {disk.set_state_aside()}."
            )
            log.error("%s", notice)
            return cls(disk, empty, notice)

    @property
    def pool(self) -> SavedPool:
        return to_saved(self._pool) if isinstance(self._pool, State) else self._pool

    def undo_log(self, udid: str) -> UndoLog:
        return self._undo_logs.get(udid, UndoLog())

    def note_pool(self, state: State) -> None:
        self._pool = state
        self._note()

    def note_undo_log(self, udid: str, undo_log: UndoLog) -> None:
        if undo_log != self.undo_log(udid):
            self._undo_logs[udid] = undo_log
            if undo_log == UndoLog():
                del self._undo_logs[udid]
            self._note()

    def note_news(self, lease_id: str, fields: dict[str, Any]) -> None:
        if fields != self.news.get(lease_id, {}):
            self.news[lease_id] = fields
            if not fields:
                del self.news[lease_id]
            self._note()

    def _note(self) -> None:
        # While anything is unwritten, the store already means to write again.
        if self.noted == self.written:
            self.store.signal(Changed())
        self.noted += 1

    async def flush(self) -> None:
        """Return once all that has been noted is on disk. Raises `Failure` if it cannot be."""
        if self.written < self.noted:
            await ask(self.store, Flush())

    async def write(self) -> None:
        noted = self.noted
        await self.disk.write_state(
            msgspec.json.encode(StateFile(FORMAT_VERSION, self.pool, self._undo_logs, self.news))
        )
        self.written, self.write_failure = noted, None


class Store(DaemonActor):
    """The actor that writes the ledger's changes to disk."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._waiting: list[tuple[int, Reply[None]]] = []
        self._writing = False
        self._timer: Job | None = None

    async def start(self) -> None:
        self._write_in(LAZY_WRITE_SECONDS)

    @receives(Changed)
    def _changed(self, _: Changed) -> None:
        self._write_in(LAZY_WRITE_SECONDS)

    @answers(Flush)
    def _flush(self, _: Flush, reply: Reply[None]) -> None:
        self._waiting.append((self._ledger.noted, reply))
        self._advance()

    def _write_in(self, seconds: float) -> None:
        if not self._timer and self._ledger.written < self._ledger.noted:
            self._timer = self.after(seconds, self._time_to_write)

    def _time_to_write(self) -> None:
        self._timer = None
        self._write()

    def _advance(self) -> None:
        for noted, reply in self._waiting:
            if noted <= self._ledger.written:
                reply.send(None)
        self._waiting = [(noted, reply) for noted, reply in self._waiting if reply.wanted]
        if self._waiting:
            self._write()

    def _write(self) -> None:
        if not self._writing and self._ledger.written < self._ledger.noted:
            self._writing = True
            self.job("write", self._ledger.write, done=self._wrote, failed=self._failed, expected=5)

    def _wrote(self, _: None) -> None:
        self._writing = False
        self._advance()
        self._write_in(LAZY_WRITE_SECONDS)

    def _failed(self, failure: Failure) -> None:
        if not self._ledger.write_failure:
            log.error("%s", failure)
        self._writing, self._ledger.write_failure = False, failure
        for _, reply in self._waiting:
            reply.fail(failure.with_details())
        self._waiting.clear()
        self._write_in(RETRY_SECONDS)

    async def cleanup(self) -> None:
        if self._ledger.written < self._ledger.noted:
            # Nobody was promised what is still unwritten.
            with suppress(Failure):
                await self._ledger.write()
