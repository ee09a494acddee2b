"""What a lease's proxy has seen."""

from collections import Counter
from typing import Any

import trio
from msgspec.structs import replace

from sim_mcp.core.feature import DaemonState, LeaseState
from sim_mcp.features.proxy.model.flow_log import FlowLog
from sim_mcp.features.proxy.model.flows import Flow, row

FAILURES_REPORTED = 5
HOSTS_KEPT = 1000
HOSTS_SHOWN = 10
REPORT_SECONDS = 1
"""How long an action's reply waits for the requests that began during it."""


class FlowLogs(dict[str, FlowLog], DaemonState):
    """The log of each simulator's lease, by UDID. They share one budget."""


class Traffic(LeaseState):
    """The requests that a lease's proxy has seen, and those to tell of in the next reply."""

    def __init__(self) -> None:
        self.log = FlowLog()
        self.last_id = 0
        self.lost_up_to = 0
        """The highest id that an earlier daemon may have given."""
        self.last_id_at_relaunch = 0
        """The flows up to this one are not those of the apps that run now."""
        self.last_id_at_announcement = 0
        self.changed = trio.Event()
        self._open: dict[str, tuple[int, bool]] = {}
        """The id of each flow that has not ended, and whether it has failed already."""
        self._pending: set[int] = set()
        self._handshakes: dict[str, bool] = {}
        self._reported_up_to = 0
        self._failures: list[dict[str, Any]] = []
        self._failure_count = 0

    @property
    def flows(self) -> list[Flow]:
        return list(self.log.flows.values())

    @property
    def count(self) -> int:
        """Of all flows since the daemon started, kept or not."""
        return self.last_id - self.lost_up_to

    @property
    def refused_hosts(self) -> list[str]:
        refusals = Counter(flow.url for flow in self.flows if flow.tls_refused)
        return [url.removeprefix("https://") for url, _ in refusals.most_common(HOSTS_SHOWN)]

    @property
    def abandoned_hosts(self) -> list[str]:
        """Those for which the app has closed every handshake, without saying why."""
        return [host for host, completed in self._handshakes.items() if not completed][:HOSTS_SHOWN]

    def saw_handshake(self, host: str, completed: bool) -> None:
        self._handshakes[host] = self._handshakes.pop(host, False) or completed
        if len(self._handshakes) > HOSTS_KEPT:
            del self._handshakes[next(iter(self._handshakes))]

    def saw_announcement(self) -> None:
        self.last_id_at_announcement = self.last_id
        self._handshakes.clear()
        self.wake()

    def saw(self, flow: Flow) -> None:
        number, had_failed = self._open.pop(flow.key, (0, False))
        if number:
            self.log.update(flow := replace(flow, id=number))
        else:
            self.last_id += 1
            self.log.add(flow := replace(flow, id=self.last_id))
        if flow.ms is None:
            self._open[flow.key] = flow.id, flow.failed
        (self._pending.add if flow.is_pending else self._pending.discard)(flow.id)
        if flow.failed and not had_failed:
            self._failure_count += 1
            if len(self._failures) < FAILURES_REPORTED:
                self._failures.append(_brief(flow))
        self.wake()

    def interrupted(self) -> None:
        """The proxy went down, and with it the requests under way."""
        for number, _ in list(self._open.values()):
            if flow := self.log.flows.get(number):
                self.saw(replace(flow, ms=0, error="the proxy went down"))
        self._open.clear()
        self._pending.clear()
        self.wake()

    def wake(self) -> None:
        self.changed.set()
        self.changed = trio.Event()

    async def report(self) -> dict[str, Any]:
        earlier, latest = self._reported_up_to, self.last_id
        with trio.move_on_after(REPORT_SECONDS):
            while any(earlier < number <= latest for number in self._pending):
                await self.changed.wait()
        fields = {
            "failed_requests": self._failures,
            "more_failed_requests": self._failure_count - len(self._failures),
            "pending_requests": sum(number > earlier for number in self._pending),
        }
        self._reported_up_to, self._failures, self._failure_count = self.last_id, [], 0
        return {name: value for name, value in fields.items() if value}


def _brief(flow: Flow) -> dict[str, Any]:
    return {name: value for name, value in row(flow).items() if name not in ("ts", "ms", "open")}
