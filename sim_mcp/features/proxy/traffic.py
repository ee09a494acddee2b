"""What a lease's proxy has seen."""

from collections import Counter, deque
from typing import Any

import trio

from sim_mcp.core.feature import LeaseState
from sim_mcp.core.lease.observers import AppObserver
from sim_mcp.features.proxy.model.flows import Flow, row

FLOWS_KEPT = 5000
BODY_CHARS_KEPT = 16 * 2**20
FAILURES_REPORTED = 5
REPORT_SECONDS = 1
"""How long an action's reply waits for the requests that began during it."""


class Traffic(AppObserver, LeaseState):
    """The requests that a lease's proxy has seen, and those to tell of in the next reply."""

    def __init__(self) -> None:
        self.flows: deque[Flow] = deque(maxlen=FLOWS_KEPT)
        self.count = 0
        """Of all flows, kept or not. It is also the id of the newest."""
        self.changed = trio.Event()
        self._pending: dict[str, int] = {}
        self._with_bodies: deque[Flow] = deque()
        self._body_chars = 0
        self._reported_up_to = 0
        self._failures: list[Flow] = []
        self._failure_count = 0
        self._news: str | None = None

    def find(self, number: int) -> Flow | None:
        age = self.count - number
        return self.flows[-1 - age] if 0 <= age < len(self.flows) else None

    @property
    def refused_hosts(self) -> list[str]:
        refusals = Counter(flow.url for flow in self.flows if flow.tls_refused)
        return [url.removeprefix("https://") for url, _ in refusals.most_common(10)]

    def saw(self, flow: Flow) -> None:
        if number := self._pending.pop(flow.key, None):
            flow.id = number
            if self.find(number):
                self.flows[number - self.count - 1] = flow
        else:
            flow.id = self.count = self.count + 1
            self.flows.append(flow)
        if flow.ms is None:
            self._pending[flow.key] = flow.id
        else:
            self._ended(flow)
        self._wake()

    def interrupted(self, news: str) -> None:
        """The proxy went down, and with it the requests under way."""
        for number in self._pending.values():
            if flow := self.find(number):
                flow.ms, flow.error = 0, "the proxy went down"
                self._ended(flow)
        self._pending.clear()
        self._news = news
        self._wake()

    def _ended(self, flow: Flow) -> None:
        if flow.failed:
            self._failure_count += 1
            self._failures = [*self._failures, flow][:FAILURES_REPORTED]
        self._with_bodies.append(flow)
        self._body_chars += flow.text_size
        while self._body_chars > BODY_CHARS_KEPT or len(self._with_bodies) > FLOWS_KEPT:
            oldest = self._with_bodies.popleft()
            self._body_chars -= oldest.text_size
            for payload in filter(None, (oldest.request, oldest.response)):
                payload.text = None

    def _wake(self) -> None:
        self.changed.set()
        self.changed = trio.Event()

    async def report(self) -> dict[str, Any]:
        earlier, latest = self._reported_up_to, self.count
        with trio.move_on_after(REPORT_SECONDS):
            while any(earlier < number <= latest for number in self._pending.values()):
                await self.changed.wait()
        fields = {
            "failed_requests": [_brief(flow) for flow in self._failures],
            "more_failed_requests": self._failure_count - len(self._failures),
            "pending_requests": sum(number > earlier for number in self._pending.values()),
            "proxy_problem": self._news,
        }
        self._reported_up_to, self._news = self.count, None
        self._failures, self._failure_count = [], 0
        return {name: value for name, value in fields.items() if value}


def _brief(flow: Flow) -> dict[str, Any]:
    return {name: value for name, value in row(flow).items() if name not in ("ts", "ms")}
