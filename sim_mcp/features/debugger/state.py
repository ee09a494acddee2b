"""What a lease keeps from one debug session to the next, and what of that outlasts the daemon."""

from contextlib import suppress
from typing import Any

import trio
from msgspec import Struct, field
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.feature import LeaseState
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.undo_log import HelperRecord
from sim_mcp.features.debugger.actor import NAME
from sim_mcp.features.debugger.debug_client import DebugClient
from sim_mcp.features.debugger.model.breakpoints import (
    BreakpointList,
    BreakpointSpec,
    breakpoint_fields,
)
from sim_mcp.features.debugger.session import Changes

REFS_RESERVED = 1000


class Plan(Struct):
    """What a lease's debugger is meant to be doing."""

    breakpoints: BreakpointList = field(default_factory=BreakpointList)
    app: str | None = None
    """The app that the breakpoints are for. With None, the next that is not Apple's."""
    follows: bool = False
    """Whether the debugger attaches by itself to each process of that app."""
    debugging: str | None = None
    """The subject of a session that has neither ended by itself nor been ended by its holder."""
    suspended: str | None = None
    """An app that may be waiting for a debugger that has no hold of it yet."""


class _Saved(Struct):
    """The stored copy of a plan, with its breakpoints as a list."""

    plan: Plan
    breakpoints: list[tuple[int, BreakpointSpec]]
    left_out: list[str]
    """The breakpoints that are not stored."""
    refs: int
    """A number above that of every ref issued."""


_SAVED = HelperRecord(NAME, _Saved)


def saved_plan(daemon: Daemon, udid: str) -> Plan | None:
    return saved.plan if (saved := _SAVED.read(daemon, udid)) else None


class DebugState(LeaseState):
    """A lease's breakpoints, and its newest debug session."""

    def __init__(self) -> None:
        self.plan = Plan()
        self.debugger: DebugClient | None = None
        self.changes = Changes()
        self.replacing = trio.Lock()
        self.filters: list[str] | None = None
        self.given_up_pid: int | None = None
        """A process that only a call for it is attached to, as lldb has failed on it."""
        self.lost: list[str] = []
        """The breakpoints that a restart has lost, until the holder is told."""
        self._refs = 0
        self._is_loaded = False

    @property
    def live(self) -> DebugClient | None:
        """The session, unless it has ended."""
        debugger = self.debugger
        return debugger if debugger and debugger.session.lives else None

    def next_ref(self, lease: LeaseContext) -> int:
        self._refs += 1
        if self._refs % REFS_RESERVED == 0:
            self.save(lease)
        return self._refs

    def save(self, lease: LeaseContext) -> None:
        # Once the lease has ended, the device's records are the next holder's.
        if lease.live.ending:
            return
        wanted = self.plan.breakpoints
        saved = _Saved(
            replace(self.plan, breakpoints=replace(wanted, by_id={})),
            # A condition can hold a secret, and without it the breakpoint would be another.
            [(id, spec) for id, spec in wanted.by_id.items() if not spec.condition],
            [f"{id} ({spec})" for id, spec in wanted.by_id.items() if spec.condition],
            (self._refs // REFS_RESERVED + 2) * REFS_RESERVED,
        )
        _SAVED.note(lease.daemon, lease.udid, saved)

    async def store(self, lease: LeaseContext) -> None:
        """Save, and wait for the disk, so that a restart keeps or tells of what a reply showed."""
        self.save(lease)
        # Debugging goes on with a full disk. The ledger tries again by itself.
        with suppress(Failure):
            await lease.daemon.ledger.flush()

    def load(self, lease: LeaseContext) -> None:
        """Take over what an earlier daemon wrote down, at the first start of the lease's actor."""
        if not self._is_loaded and (saved := _SAVED.read(lease.daemon, lease.udid)):
            self.plan, self.lost, self._refs = saved.plan, saved.left_out, saved.refs
            self.plan.breakpoints.by_id = dict(saved.breakpoints)
        self._is_loaded = True

    def rows(self, ids: list[int] | None = None) -> list[dict[str, Any]]:
        """These breakpoints, or all. They are verified as far as the newest session lives."""
        by_id = self.plan.breakpoints.by_id
        placements = self.live.session.breakpoints.placements if self.live else {}
        shown = [id for id in ids or by_id if id in by_id]
        return [breakpoint_fields(id, by_id[id], placements.get(id)) for id in shown]


def find(live: LiveLease) -> DebugClient | None:
    debugger = DebugState.of(live).debugger
    return debugger if debugger and not debugger.actor.exit else None


def require(live: LiveLease) -> DebugClient:
    if not (debugger := find(live)):
        message = "This lease has no debug session. Call debug_attach or debug_launch first."
        raise Failure("no_debug_session", message, outcome="refused")
    return debugger


def recap(daemon: Daemon, live: LiveLease) -> dict[str, Any]:
    state, fields = DebugState.of(live), dict[str, Any]()
    if debugger := state.live:
        session = debugger.session
        fields[NAME] = {"target": str(session.subject), "pid": session.pid} | debugger.summary()
    if rows := state.rows():
        fields["breakpoints"] = rows
    if exceptions := state.plan.breakpoints.exceptions:
        fields["exceptions"] = exceptions
    return fields
