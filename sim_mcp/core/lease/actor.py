"""One lease's actor. Everything that its holder does to the device is one of its operations."""

from typing import Any

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease import news
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.operations import Operation, OperationActor
from sim_mcp.core.pool.messages import Rescan
from sim_mcp.core.record import digest


class LeaseActor(OperationActor):
    """The actor that runs a holder's operations, logs them, and owns the lease's helpers."""

    def __init__(self, daemon: Daemon, live: LiveLease) -> None:
        super().__init__(daemon)
        self._lease = LeaseContext(daemon, live, self)

    async def start(self) -> None:
        ticket = self._lease.record.ticket
        holder = f"{ticket.session_id} ({ticket.client})"
        self.show(f"{holder}: {ticket.task}" if ticket.task else holder)
        for feature in self._lease.features:
            await feature.on_lease_start(self._lease)

    async def run(self, operation: Operation) -> Any:
        live, request = self._lease.live, operation.request
        action, call = request.action, request.call
        action.is_input = request.is_input
        if call:
            call.is_logged = True
        found: list[dict[str, Any]] = []

        def on_news(fields: dict[str, Any]) -> None:
            found.append(fields)
            if not live.ending:
                masked = news.without_secrets(live, fields)
                self._daemon.untold.add(live.record.id, masked, operation.delivery)

        operation.on_news = on_news
        with live.in_use(), live.actions.recording(action):
            try:
                result = await self._work_and_gather(operation)
            except Failure as failure:
                action.private += call.private if call else ()
                if failure.code in (Code.NOT_BOOTED, Code.UNREACHABLE):
                    self._daemon.pool.signal(Rescan(live.record.kind))
                raise
            finally:
                for fields in found:
                    digest.note(action, fields)
            digest.note_result(action, result)
            if action.error and call:
                action.private += call.private
            return result

    async def _work_and_gather(self, operation: Operation) -> Any:
        try:
            result = await operation.work(self._lease)
        except Failure:
            await self._gather_news(operation)
            raise
        await self._gather_news(operation)
        return result

    async def _gather_news(self, ending: Operation) -> None:
        # An action that is under way must find for itself what it caused.
        others = (each.request for each in self._open if each.job and each is not ending)
        if all(other.lasting and not other.is_input for other in others):
            await news.gather(self._daemon, self._lease.live)
