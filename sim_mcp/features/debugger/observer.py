"""How the debugger holds back a lease's inputs, and how a stop reaches their replies."""

from contextlib import suppress

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.observers import AppObserver
from sim_mcp.features.debugger import attaching
from sim_mcp.features.debugger.actor import NAME
from sim_mcp.features.debugger.debug_client import DebugClient, Fields
from sim_mcp.features.debugger.state import DebugState

REPORT_SECONDS = 5


class StopObserver(AppObserver):
    def __init__(self, lease: LeaseContext) -> None:
        self._lease = lease
        self._state = DebugState.of(lease)
        self._reported: object = None

    @property
    def _of_app(self) -> DebugClient | None:
        debugger = self._state.debugger
        return debugger if debugger and not debugger.session.subject.path else None

    def blocker(self) -> Failure | None:
        if not (debugger := self._of_app):
            return None
        session = debugger.session
        if session.state == "stopped" and session.pause:
            message = (
                f"{session.subject} is paused in the debugger (stopped by: "
                f"{session.pause.stop.reason}), so its screen cannot answer. Call debug_continue "
                "or debug_detach; ui_screenshot shows it as it is."
            )
            return Failure("paused", message, outcome="refused")
        # An attach that nobody asked for is usually over in a moment, and is waited out.
        if session.state == "initializing" and (session.is_slow or not session.runs_on):
            return Failure("paused", session.delay, outcome="refused")
        return None

    async def check_input(self, pid: int | None) -> None:
        await attaching.rejoin(self._lease)
        if debugger := self._of_app:
            await debugger.settled()

    async def wait_until_blocked(self) -> None:
        await self._state.changes.until(self.blocker)

    async def report(self) -> Fields:
        if not (debugger := self._of_app):
            return {}
        session = debugger.session
        state = session.state
        if state == "running":
            return self._announcement(debugger) if debugger.is_unannounced else {}
        news = session.pause if state == "stopped" else (session, state)
        if news == self._reported or debugger.is_end_known:
            return {}
        fields = debugger.summary()
        with suppress(Failure):
            fields = await debugger.snapshot(trio.current_time() + REPORT_SECONDS)
        self._reported = news
        debugger.is_unannounced &= state == "initializing"
        return {NAME: fields}

    def to_keep(self, report: Fields) -> Fields:
        if "locals" not in (stop := report.get(NAME, {})):
            return report
        # A variable may hold a password.
        kept = {name: value for name, value in stop.items() if name != "locals"}
        return {NAME: kept | {"left_out": "The locals; see debug_locals"}}

    def _announcement(self, debugger: DebugClient) -> Fields:
        debugger.is_unannounced, rows = False, self._state.rows()
        fields: Fields = {"state": "running", "breakpoints": len(rows)}
        if unverified := [row["id"] for row in rows if not row["verified"]]:
            fields["unverified"] = unverified
        return {NAME: fields}
